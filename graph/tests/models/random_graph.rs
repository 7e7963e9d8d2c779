//! Random models. Every value is a batch of images, so that any can feed any node.
//!
//! They have open dimensions `n`, `h` and `w`. Branches follow `flag`, loops make `trips` trips, and a
//! run fails halfway unless `index` is below 3.

use std::fmt::Write;

use crate::arrays::Noise;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    F32,
    F16,
    /// f32 with quantizing and dequantizing.
    Int8,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Whole,
    Half,
    Pixel,
}

#[derive(Clone)]
struct Image {
    name: String,
    channels: usize,
    size: Size,
}

pub(crate) struct RandomGraph {
    pub(crate) family: Family,
    pub(crate) text: String,
    /// Of its input `x`.
    pub(crate) channels: usize,
    noise: Noise,
    images: Vec<Image>,
    names: usize,
    depth: usize,
}

const CHANNELS: [usize; 6] = [1, 3, 4, 8, 16, 18];

impl RandomGraph {
    /// With `size`, its height and width are fixed.
    pub(crate) fn new(seed: u64, size: Option<[usize; 2]>) -> Self {
        let family = [Family::F32, Family::Int8, Family::F32, Family::F16][seed as usize % 4];
        let mut noise = Noise(seed);
        let channels = noise.pick(&CHANNELS);
        let images = vec![Image { name: "x".into(), channels, size: Size::Whole }];
        let size = size.map_or("h,w".into(), |[height, width]| format!("{height},{width}"));
        let text = format!(
            "input x T[n,{channels},{size}]; input flag bool[]{{flag}}; input trips i64[]{{trips}}
            input index i64[]{{index}}\n"
        );
        let mut graph = Self { family, text, channels, noise, images, names: 0, depth: 0 };
        graph.grow(4);
        let last = graph.images[graph.images.len() - 1].clone();
        let checked = graph.add(&last, "t = Gather T[3] index; Add X t");
        writeln!(graph.text, "output {}", checked.name).unwrap();
        graph.images.push(checked);
        graph.grow(4);
        for (index, image) in graph.images.iter().rev().enumerate() {
            if index < 2 || graph.noise.below(4) == 0 {
                writeln!(graph.text, "output {}", image.name).unwrap();
            }
        }
        graph.text = graph.text.replace("T[", if family == Family::F16 { "f16[" } else { "f32[" });
        graph
    }

    /// Adds statements on `X`, which has `C` channels. Their names of one letter are their own, and the
    /// last gives an image like `X`.
    fn add(&mut self, x: &Image, statements: &str) -> Image {
        self.names += 1;
        let name = format!("v{}", self.names);
        let (before, last) = statements.rsplit_once(';').unwrap_or(("", statements));
        for word in format!("{before} ; {name} = {last}").replace(';', " ; ").split_whitespace() {
            let word = match word.as_bytes() {
                b"X" => x.name.clone(),
                [b'a'..=b'w'] => format!("{name}{word}"),
                _ => word.replace("[C", &format!("[{}", x.channels)),
            };
            write!(self.text, "{word} ").unwrap();
        }
        self.text.push('\n');
        Image { name, ..x.clone() }
    }

    fn any(&mut self, x: &Image, options: &[&str]) -> Image {
        let statements = self.noise.pick(options);
        self.add(x, statements)
    }

    fn grow(&mut self, count: usize) {
        for _ in 0..count {
            let last = self.images[self.images.len() - 1].clone();
            let x = if self.noise.below(4) == 0 { self.noise.pick(&self.images) } else { last };
            let image = match self.noise.below(14) {
                0..=3 => self.layer_and_more(&x),
                4 => self.block(&x),
                5 | 6 => self.combined(&x),
                7 => self.activated(&x),
                8 => self.moved(&x),
                9 => self.joined(&x),
                10 => self.pooled(&x),
                11 => self.along_rows(&x),
                12 if self.depth < 2 => self.steered(&x),
                _ => self.scaled(&x),
            };
            let image = self.quantized(&image);
            self.images.push(image);
        }
    }

    fn quantized(&mut self, x: &Image) -> Image {
        if self.family != Family::Int8 || self.noise.below(8) == 0 {
            return x.clone();
        }
        let levels = self.noise.pick(&["0.03 u8[]{120}", "0.03 u8[]{120}", "0.04 i8[]{-3}"]);
        self.add(x, &format!("q = QuantizeLinear X {levels}; DequantizeLinear q {levels}"))
    }

    /// Statements that define `w`, whose sums have so many terms.
    fn weights(&mut self, shape: &str, terms: usize, (axis, outputs): (usize, usize)) -> String {
        let bound = 1.5 / (terms as f32).sqrt();
        let scales = format!("~{:.6},{:.6}", bound / 200.0, bound / 100.0);
        let operands = match (self.family, self.noise.below(3)) {
            (Family::Int8, 0) => format!("u8[{shape}] f32[]{scales} u8[]{{125}}"),
            (Family::Int8, _) => format!("i8[{shape}] f32[{outputs}]{scales} i8[{outputs}]{{0}}"),
            _ => return format!("constant w T[{shape}]~-{bound},{bound}"),
        };
        format!("w = DequantizeLinear {operands} axis={axis}")
    }

    fn layer(&mut self, x: &Image, channels: usize, kernel: usize, groups: usize) -> Image {
        let (inner, mut size, mut x) = (x.channels / groups, x.size, x.clone());
        let (mut operator, pad) = ("Conv", kernel / 2);
        let mut shape = (format!("{channels},{inner},{kernel},{kernel}"), 0);
        let mut options = format!("pads=[{pad},{pad},{pad},{pad}]");
        match self.noise.below(9) {
            0 | 1 if size == Size::Whole => {
                let mode =
                    self.noise.pick(&["auto_pad=SAME_UPPER", "auto_pad=SAME_LOWER", &options]);
                (size, options) = (Size::Half, format!("{mode} strides=[2,2]"));
            }
            2 => options = "auto_pad=SAME_UPPER dilations=[2,1]".into(),
            3 => {
                let mode = self.noise.pick(&["", "", "mode=edge"]);
                x = self.add(&x, &format!("Pad X [0,0,{pad},{pad},0,0,{pad},{pad}] {mode}"));
                options.clear();
            }
            4 if groups == 1 => {
                (operator, shape) =
                    ("ConvTranspose", (format!("{inner},{channels},{kernel},{kernel}"), 1));
            }
            _ => {}
        }
        let weights = self.weights(&shape.0, inner * kernel * kernel, (shape.1, channels));
        let bias = self.noise.pick(&[String::new(), format!("T[{channels}]")]);
        let statements = format!("{weights}; {operator} X w {bias} group={groups} {options}");
        Image { channels, size, ..self.add(&x, &statements) }
    }

    fn layer_and_more(&mut self, x: &Image) -> Image {
        let (channels, groups) = match self.noise.below(5) {
            0 => (x.channels * (1 + self.noise.below(2)), x.channels),
            1 if x.channels.is_multiple_of(2) => (8, 2),
            2 => (x.channels, 1),
            _ => (self.noise.pick(&CHANNELS), 1),
        };
        let kernel = self.noise.pick(&[1, 3, 3, 5]);
        let mut y = self.layer(x, channels, kernel, groups);
        for step in [Self::scaled, Self::combined, Self::activated] {
            if self.noise.below(6) == 0 {
                self.images.push(y.clone());
            }
            if self.noise.below(2) == 0 {
                y = step(self, &y);
            }
        }
        y
    }

    /// MobileNetV2's.
    fn block(&mut self, x: &Image) -> Image {
        let mut y = x.clone();
        for (kernel, groups) in [(1, 1), (3, 16)] {
            y = self.layer(&y, 16, kernel, groups);
            y = self.add(&y, "Clip X T[]{0} T[]{6}");
            y = self.quantized(&y);
        }
        y = self.layer(&y, x.channels, 1, 1);
        if y.size == x.size { self.add(&y, &format!("Add X {}", x.name)) } else { y }
    }

    fn scaled(&mut self, x: &Image) -> Image {
        self.any(
            x,
            &[
                "BatchNormalization X T[C] T[C] T[C] T[C]~0.5,2",
                "Mul X T[C,1,1]",
                "Add T[C,1,1] X",
                "Sub T[] X",
                "a = Sub X T[]; Div a T[]~1,2",
                "InstanceNormalization X T[C] T[C] epsilon=0.1",
                "PRelu X T[C,1,1]",
            ],
        )
    }

    /// With an earlier image, of which either may be broadcast.
    fn combined(&mut self, x: &Image) -> Image {
        let fits = |other: &&Image| {
            (other.size == x.size || [other.size, x.size].contains(&Size::Pixel))
                && (other.channels == x.channels || other.channels.min(x.channels) == 1)
        };
        let others: Vec<_> = self.images.iter().filter(fits).cloned().collect();
        let other = if others.is_empty() { x.clone() } else { self.noise.pick(&others) };
        let operator = self.noise.pick(&["Add", "Add", "Add", "Mul", "Sub", "Max"]);
        let operands = self.noise.pick(&[format!("X {}", other.name), format!("{} X", other.name)]);
        let size = if x.size == Size::Pixel { other.size } else { x.size };
        let channels = x.channels.max(other.channels);
        Image { channels, size, ..self.add(x, &format!("{operator} {operands}")) }
    }

    fn activated(&mut self, x: &Image) -> Image {
        self.any(x, &[
            "Relu X",
            "Relu X",
            "Clip X T[]{-0.5} T[]{1.25}",
            "LeakyRelu X",
            "Tanh X",
            "HardSwish X",
            "Elu X",
            "Softmax X axis=1",
            "s = Sigmoid X; Mul X s",
            "a = Add X T[]{3}; b = Clip a T[]{0} T[]{6}; c = Mul X b; Div c T[]{6}",
            "a = Div X T[]{1.4142135}; b = Erf a; c = Add b T[]{1}; d = Mul X c; Mul d T[]{0.5}",
            "a = Less X T[]{0}; b = Sin X; Where a b X",
            "a = Cast X to=f64; b = Neg a; CastLike b X",
        ])
    }

    fn moved(&mut self, x: &Image) -> Image {
        self.any(x, &[
            "a = Transpose X perm=[0,2,3,1]; b = Abs a; Transpose b perm=[0,3,1,2]",
            "s = Shape X; a = Flatten X; b = Neg a; Reshape b s",
            "Slice X [-1] [-99999] [3] [-1]",
            "Pad X [0,0,1,-1,0,0,-1,1]",
            "a = Pad X [0,1,0,2,0,0,0,0] mode=wrap; Slice a [1,2] [9999,9999] [1,3]",
            "a = Resize X _ [1.0,1.0,2.0,2.0]; Slice a [0,1] [9999,9999] [2,3] [2,2]",
            "a = Resize X _ [1.0,1.0,2.0,2.0] mode=linear; MaxPool a kernel_shape=[2,2] strides=[2,2]",
            "s = Shape X; a = ReduceMax X [3]; Expand a s",
            "Gather X i64[C]{0,-1,0} axis=1",
        ])
    }

    /// Part of the channels of it and another.
    fn joined(&mut self, x: &Image) -> Image {
        let others: Vec<_> = self.images.iter().filter(|it| it.size == x.size).cloned().collect();
        let other = self.noise.pick(&others);
        let (all, first) = (x.channels + other.channels, self.noise.below(2));
        let end = all.min(20);
        let joined = self.add(x, &format!("Concat X {} axis=1", other.name));
        let joined = self.quantized(&joined);
        Image {
            channels: end - first,
            ..self.add(&joined, &format!("Slice X [{first}] [{end}] [1]"))
        }
    }

    fn pooled(&mut self, x: &Image) -> Image {
        let operator = self.noise.pick(&["MaxPool", "AveragePool"]);
        let pool = format!("{operator} X kernel_shape=[3,3] pads=[1,1,1,1]");
        match self.noise.below(3) {
            0 if x.size == Size::Whole => {
                Image { size: Size::Half, ..self.add(x, &format!("{pool} strides=[2,2]")) }
            }
            1 => self.add(x, &pool),
            _ => Image {
                size: Size::Pixel,
                ..self.any(x, &["GlobalAveragePool X", "GlobalMaxPool X"])
            },
        }
    }

    /// What a transformer does, with the channels last.
    fn along_rows(&mut self, x: &Image) -> Image {
        let (rows, channels) = (self.add(x, "Transpose X perm=[0,2,3,1]"), x.channels);
        let rows = self.quantized(&rows);
        let weights = self.weights(&format!("{channels},{channels}"), channels, (1, channels));
        let rows = self.any(
            &rows,
            &[
                &format!("{weights}; a = MatMul X w; b = Add a T[C]; Relu b"),
                &format!("{weights}; a = MatMul X w; Add X a"),
                "LayerNormalization X T[C] T[C] epsilon=0.1",
                "m = ReduceMean X [-1]; d = Sub X m; s = Pow d T[]{2}; v = ReduceMean s [-1]; \
             e = Add v T[]{0.1}; r = Sqrt e; n = Div d r; a = Mul n T[C]; Add a T[C]",
                "k = Transpose X perm=[0,1,3,2]; s = MatMul X k; a = Mul s T[]{0.25}; \
             p = Softmax a; MatMul p X",
            ],
        );
        self.add(&rows, "Transpose X perm=[0,3,1,2]")
    }

    /// Nodes within a branch or a loop, and a value like `x` that depends on them.
    fn body(&mut self, x: &Image) -> String {
        let known = self.images.len();
        self.images.push(x.clone());
        self.depth += 1;
        self.grow(2);
        self.depth -= 1;
        let last = self.images[self.images.len() - 1].clone();
        self.images.truncate(known);
        let axes = if last.size == x.size { "[1]" } else { "[1,2,3]" };
        self.add(x, &format!("a = ReduceMean {} {axes}; b = Tanh a; Sub b X", last.name)).name
    }

    fn steered(&mut self, x: &Image) -> Image {
        self.names += 1;
        let name = format!("v{}", self.names);
        if self.noise.below(2) == 0 {
            write!(self.text, "{name} = If flag").unwrap();
            for branch in ["then_branch", "else_branch"] {
                write!(self.text, " {branch}={{ ").unwrap();
                let result = self.body(x);
                write!(self.text, "output {result} }}").unwrap();
            }
        } else {
            let inputs = format!("input {name}trip; input {name}on; input {name}x");
            writeln!(self.text, "{name} = Loop trips _ {} body={{ {inputs}", x.name).unwrap();
            let result = self.body(&Image { name: format!("{name}x"), ..x.clone() });
            write!(self.text, "output {name}on {result} }}").unwrap();
        }
        self.text.push('\n');
        Image { name, ..x.clone() }
    }
}
