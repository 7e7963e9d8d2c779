#!/usr/bin/env bash
# bochs.sh CPU FOLDER: runs the shell script FOLDER/run on an emulated CPU, and gives its output and
# status. The script sees the folder's files, and BusyBox. The CPU is one of:
#
#   corei7_icelake_u  in Bochs 2.7. It has AVX-512 and its VNNI, but rounds ties to f16 away from zero
#   sapphire_rapids   in Bochs 3.0, at half the speed. It rounds them rightly, and also has AVX-VNNI
#
# Needs `install_bochs` of install.sh. The guest's Linux is downloaded from Debian once.
cpu=$1 folder=$(realpath "${2:?usage: bochs.sh CPU FOLDER}")
source "$(dirname "$0")/common.sh"
source ci/install.sh

if [ "$cpu" = sapphire_rapids ]; then
    libraries=$NEW_BOCHS/usr/lib/x86_64-linux-gnu
    export BXSHARE=$NEW_BOCHS/usr/share/bochs LTDL_LIBRARY_PATH=$libraries/bochs/plugins
    emulator=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$NEW_BOCHS/usr/bin/bochs-bin")
else
    export BXSHARE=/usr/share/bochs
    emulator=(bochs -rc debugger)
fi

# Only against a hang. A guest can need over 15 minutes on an old server, and more beside other steps.
SECONDS_ALLOWED=3600

mkdir -p "$BUILDS/bochs"
linux=$(realpath "$BUILDS/bochs")/vmlinuz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [ ! -e "$linux" ]; then
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
    apt-get -qq download "$package"
    dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz*' >vmlinuz
    # In two steps, so that a guest that starts meanwhile never sees part of the file.
    mv vmlinuz "$linux.$$"
    mv "$linux.$$" "$linux"
fi

mkdir -p root/{bin,dev,proc,tmp} disc/isolinux
cp -RL "$folder" root/job
cp /bin/busybox root/bin/
# ldd fails on the files that are not programs.
{ ldd root/job/* 2>/dev/null || true; } | grep -o '/lib[^ ]*' | sort -u | xargs cp -L --parents -t root
cat >root/init <<'EOF'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
stty -onlcr
# Bochs takes a step for each byte of `rep stosb` and `rep movsb`, so glibc must use vectors.
never=0x7fffffff
export GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=$never:glibc.cpu.x86_rep_movsb_threshold=$never
cd /job && sh ./run
echo "exit status $?"
sleep 1 # for the serial port to drain
poweroff -f
EOF
chmod +x root/init

(cd root && find . | cpio --quiet -o -H newc) >disc/initrd
cp "$linux" disc/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc/isolinux/
# The cleared features are those that Bochs describes in ways that upset Linux, and `erms`, with
# which Linux would clear its pages a byte at a time. Five levels of page tables abort Bochs.
echo 'default /vmlinuz initrd=/initrd console=ttyS0,115200 loglevel=1 mitigations=off' \
    'clearcpuid=xsaves,xsavec,pku,fsrm,erms cryptomgr.notests init_on_alloc=0' \
    'cgroup_disable=memory no5lvl' >disc/isolinux/isolinux.cfg
genisoimage -quiet -o disc.iso -b isolinux/isolinux.bin -no-emul-boot -boot-load-size 4 \
    -boot-info-table disc

cat >bochsrc <<EOF
megs: 1024
romimage: file=$BXSHARE/BIOS-bochs-latest
vgaromimage: file=$BXSHARE/VGABIOS-lgpl-latest
cpu: model=$cpu, ips=200000000, reset_on_triple_fault=0
clock: sync=none
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.log
EOF
# Debian's Bochs 2.7 starts in the debugger, and every build reports a power-off as a failure.
echo continue >debugger
touch screen.txt
# In the foreground, a signal to this script's process group reaches it. Bochs ends only on SIGKILL.
TERM=xterm timeout --foreground --kill-after=1 "$SECONDS_ALLOWED" \
    stdbuf -oL "${emulator[@]}" -q -f bochsrc </dev/null &>screen.txt &
bochs=$!
# Bochs draws the guest's screen on a terminal of its own, and stalls for good once that is full.
while kill -0 "$bochs" 2>/dev/null; do
    if terminal=$(grep -om 1 '/dev/pts/[0-9]*' screen.txt); then
        stty -F "$terminal" raw -echo
        cat "$terminal" &>/dev/null || true
        break
    fi
    sleep 0.2
done
wait "$bochs" || true

[ -s serial.txt ] || fail "the guest printed nothing, and Bochs said: $(tail screen.txt bochs.log)"
cat serial.txt
grep -qx 'exit status 0' serial.txt || fail "the script failed in Bochs, or took over $SECONDS_ALLOWED s"
