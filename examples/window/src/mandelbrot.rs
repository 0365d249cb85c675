//! The background work. It knows nothing of windows or actors.

/// The middle of the view, on the real axis.
const CENTRE: f64 = -0.7;
/// How much of the imaginary axis is in view.
const SPAN: f64 = 2.4;
/// Far beyond the 4 that proves an escape, which makes the shading smooth.
const ESCAPE_NORM: f64 = 65_536.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub iterations: u32,
}

pub struct Row {
    pub y: u32,
    /// Each is `0x00RRGGBB`.
    pub pixels: Vec<u32>,
}

impl Picture {
    pub async fn row(self, y: u32) -> Row {
        let offset = |index, count| (f64::from(index) + 0.5 - f64::from(count) / 2.0) * SPAN / f64::from(self.height);
        let mut pixels = Vec::with_capacity(self.width as usize);
        for x in 0..self.width {
            let time = escape_time(CENTRE + offset(x, self.width), offset(y, self.height), self.iterations);
            pixels.push(time.map_or(0, shade));
            // A task is cancelled only at an await.
            onstage::yield_now().await;
        }
        Row { y, pixels }
    }
}

/// How many steps the point takes to escape, with a fraction; `None` inside the set.
fn escape_time(re: f64, im: f64, iterations: u32) -> Option<f64> {
    let (mut x, mut y) = (0.0, 0.0);
    (0..iterations).find_map(|step| {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        let norm = x * x + y * y;
        (norm > ESCAPE_NORM).then(|| f64::from(step) + 1.0 - norm.log(ESCAPE_NORM).log2())
    })
}

/// From deep blue far from the set, through white, to gold at its edge.
fn shade(time: f64) -> u32 {
    let depth = 1.0 - (-time / 24.0).exp();
    let channel = |peak: f64, width: f64| (255.0 * (-((depth - peak) / width).powi(2)).exp()) as u8;
    u32::from_be_bytes([0, channel(0.9, 0.36), channel(0.76, 0.38), channel(0.55, 0.36)])
}
