#!/usr/bin/env bash
# bochs.sh FOLDER: runs the shell script FOLDER/run on an emulated Ice Lake CPU, which has AVX-512
# and VNNI, and gives its output and status. The script sees the folder's files, and BusyBox.
#
# Needs Debian's packages bochs, bochs-term, bochsbios, vgabios, isolinux, syslinux-common,
# genisoimage, cpio and busybox-static. The guest's Linux is downloaded from Debian once.
folder=$(realpath "${1:?usage: bochs.sh FOLDER}")
source "$(dirname "$0")/common.sh"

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
cp -RL "$folder" root/work
cp /bin/busybox root/bin/
# ldd fails on the files that are not programs.
{ ldd root/work/* 2>/dev/null || true; } | grep -o '/lib[^ ]*' | sort -u | xargs cp -L --parents -t root
cat >root/init <<'EOF'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
stty -onlcr
# Bochs takes a step for each byte of `rep stosb` and `rep movsb`, so glibc must use vectors.
never=0x7fffffff
export GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=$never:glibc.cpu.x86_rep_movsb_threshold=$never
cd /work && sh ./run
echo "exit status $?"
sleep 1 # for the serial port to drain
poweroff -f
EOF
chmod +x root/init

(cd root && find . | cpio --quiet -o -H newc) >disc/initrd
cp "$linux" disc/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc/isolinux/
# The cleared features are those that Bochs 2.7 describes in ways that upset Linux, and `erms`,
# with which Linux would clear its pages a byte at a time.
echo 'default /vmlinuz initrd=/initrd console=ttyS0,115200 loglevel=1 mitigations=off' \
    'clearcpuid=xsaves,xsavec,pku,fsrm,erms cryptomgr.notests init_on_alloc=0' \
    'cgroup_disable=memory' >disc/isolinux/isolinux.cfg
genisoimage -quiet -o disc.iso -b isolinux/isolinux.bin -no-emul-boot -boot-load-size 4 \
    -boot-info-table disc

cat >bochsrc <<'EOF'
megs: 1024
cpu: model=corei7_icelake_u, ips=200000000, reset_on_triple_fault=0
clock: sync=none
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.log
EOF
# Debian's build starts in the debugger, and every build reports a power-off as a failure.
echo continue >debugger
touch screen.txt
# In the foreground, a signal to this script's process group reaches it. Bochs ends only on SIGKILL.
TERM=xterm timeout --foreground --kill-after=1 "$SECONDS_ALLOWED" \
    stdbuf -oL bochs -q -f bochsrc -rc debugger </dev/null &>screen.txt &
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
