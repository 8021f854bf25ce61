//! The chart in `docs/evidence.md`.

pub struct Row {
    pub name: &'static str,
    pub ratio: f64,
}

const WIDTH: f64 = 720.0;
const LABELS: f64 = 180.0;
const TOP: f64 = 44.0;
const ROW: f64 = 26.0;

/// A bar for each ratio.
pub fn draw(rows: &[Row]) -> String {
    let longest = rows.iter().map(|row| row.ratio).fold(1.0, f64::max);
    let scale = (WIDTH - LABELS - 60.0) / longest;
    let bar = |(index, &Row { name, ratio }): (usize, &Row)| {
        let (top, length) = (TOP + ROW * index as f64, ratio * scale);
        let (text, right, after) = (top + 14.0, LABELS - 8.0, LABELS + length + 6.0);
        format!(
            r##"<text x="{right}" y="{text}" text-anchor="end">{name}</text>
<rect x="{LABELS}" y="{top}" width="{length:.1}" height="18" fill="#6aa5dc"/>
<text x="{after:.1}" y="{text}">{ratio:.1}×</text>
"##
        )
    };
    let (bars, height) = (
        rows.iter().enumerate().map(bar).collect::<String>(),
        TOP + ROW * rows.len() as f64 + 8.0,
    );
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{LABELS}" y="24" font-weight="bold">Upstream's time over ours on the host device</text>
{bars}</svg>
"##
    )
}
