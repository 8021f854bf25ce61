//! Writes the programs. Each case is a loop over the columns of a table, in some nesting of
//! constructs. All values are whole numbers, so the order of a sum cannot matter.

use std::ops::Range;

/// The directives around the loop. `#` stands for the maps, `%` for the reductions, `^` for the
/// private variables, and `@` for both of those.
struct Nesting {
    before: &'static str,
    after: &'static str,
    /// The constructs that a column's own loops may have.
    inner: &'static [&'static str],
    allows_exclusion: bool,
}

const SERIAL: &[&str] = &["", "simd"];
const ANY: &[&str] = &[
    "",
    "simd",
    "parallel do",
    "parallel do",
    "parallel do simd",
    "region",
    "call",
];

const fn nesting(
    before: &'static str,
    after: &'static str,
    inner: &'static [&'static str],
    allows_exclusion: bool,
) -> Nesting {
    Nesting {
        before,
        after,
        inner,
        allows_exclusion,
    }
}

const NESTINGS: &[Nesting] = &[
    nesting(
        "!$omp target teams distribute parallel do # @ <teams> <threads>",
        "",
        ANY,
        true,
    ),
    nesting(
        "!$omp target teams distribute parallel do simd # @",
        "",
        &[""],
        false,
    ),
    nesting("!$omp target teams distribute # @ <teams>", "", ANY, false),
    nesting("!$omp target teams distribute # @", "", ANY, false),
    nesting(
        "!$omp target teams loop # @",
        "",
        &["", "loop", "parallel do"],
        false,
    ),
    nesting("!$omp target parallel do # @ <threads>", "", ANY, true),
    nesting(
        "!$omp target #\n!$omp teams % <teams>\n!$omp distribute ^",
        "!$omp end teams\n!$omp end target",
        ANY,
        false,
    ),
    nesting(
        "!$omp target teams # % <teams>\n!$omp distribute parallel do @ <threads>",
        "!$omp end target teams",
        SERIAL,
        true,
    ),
    nesting(
        "!$omp target #\nr(1) = r(1) + 1\n!$omp parallel do @ <threads>",
        "r(2) = 2 * r(2)\n!$omp end target",
        ANY,
        true,
    ),
    nesting(
        "!$omp target parallel #\n!$omp do @",
        "!$omp do\ndo j = 1, m\nb(1, j) = b(1, j) + r(m + 1 - j)\nend do\n!$omp end target parallel",
        SERIAL,
        true,
    ),
    nesting("!$omp target #", "!$omp end target", ANY, false),
];

/// The declaration of the input `a`, what sets it up, and its name.
const ARRAYS: &[[&str; 3]] = &[
    ["T :: a(rows, columns)", "", "a"],
    ["T :: a(n, m)", "", "a"],
    ["T, allocatable :: a(:, :)", "allocate(a(n, m))", "a"],
    [
        "T, allocatable :: a(:, :)",
        "allocate(a(-1:n, 0:m + 1))",
        "a",
    ],
    ["T, pointer :: a(:, :)", "allocate(a(n, m))", "a"],
    [
        "type holder\ninteger :: tag\nT, allocatable :: a(:, :)\nend type\ntype(holder) :: h",
        "allocate(h%a(n, m))",
        "h%a",
    ],
    [
        "T :: first, a(rows, columns)\ncommon /blockN/ first, a",
        "",
        "a",
    ],
];

/// A stream of choices that depends only on a case's number.
struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        // Knuth's generator, whose high bits are good.
        self.0 = self
            .0
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }
}

pub fn program(cases: Range<u64>) -> String {
    let bodies: String = cases.clone().map(case).collect();
    let calls: String = cases
        .map(|number| format!("call case{number}(rows, columns)\n"))
        .collect();
    format!(
        "module cases\nimplicit none\ninteger, parameter :: rows = 70, columns = 5\ncontains\n{bodies}end module\nuse cases\n{calls}end\n"
    )
}

/// Statements that work on column `j`, and add to `row`.
fn column_work(dice: &mut Dice, construct: &str) -> String {
    let schedule = dice.pick(&[
        "",
        "",
        "schedule(static)",
        "schedule(static, 3)",
        "schedule(dynamic)",
        "num_threads(5)",
    ]);
    let statement = dice.pick(&[
        "b(i, j) = b(i, j) + A(i, j) * w(2)",
        "b(i, j) = A(n + 1 - i, j) - shift",
    ]);
    let looping = format!("do i = 1, n\n{statement}\nrow = row + b(i, j)\nend do");
    match construct {
        "" => String::from(dice.pick(&[
            &looping[..],
            "b(:, j) = b(n:1:-1, j) + A(1:n, j)\nrow = row + sum(b(:, j))",
        ])),
        "call" => "call scaleN(b(:, j), w, row)".into(),
        "region" => format!(
            "!$omp parallel\n!$omp do reduction(+: row)\n{looping}\n!$omp single\nw(1) = row\n!$omp end single\n\
             !$omp do\ndo i = 1, n\nb(i, j) = b(i, j) + w(1)\nend do\n!$omp end parallel"
        ),
        "parallel do" => format!("!$omp parallel do reduction(+: row) {schedule}\n{looping}"),
        _ => format!("!$omp {construct} reduction(+: row)\n{looping}"),
    }
}

fn case(number: u64) -> String {
    let dice = &mut Dice(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let nesting = &NESTINGS[number as usize % NESTINGS.len()];
    let [declaration, set_up, array] = dice.pick(ARRAYS);
    let kind = dice.pick(&["integer", "integer(8)", "real(8)", "real(8)", "complex(8)"]);
    let scratch = dice.pick(&["w(3)", "w(m)"]);

    let mut tallies = vec![
        ("", ""),
        ("total = total + row", "reduction(+: total)"),
        (
            "highest = max(highest, int(row))",
            "reduction(max: highest)",
        ),
        (
            "bins(1 + mod(j, 2)) = bins(1 + mod(j, 2)) + row",
            "reduction(+: bins)",
        ),
    ];
    // flang cannot compile that, and `omptarget fc` says so.
    tallies.retain(|(_, clause)| !(nesting.before.contains("loop") && clause.contains("bins")));
    if nesting.allows_exclusion {
        tallies.push(("!$omp atomic\ntotal = total + row", ""));
        tallies.push((
            "!$omp critical\ntotal = total + row\n!$omp end critical",
            "",
        ));
    }
    let (tally, reduction) = dice.pick(&tallies);
    let work = [(); 2].map(|()| {
        let construct = dice.pick(nesting.inner);
        column_work(dice, construct)
    });
    let work = work[..dice.pick(&[1, 2])].join("\nw(2) = w(2) + 1\n");
    // Branches that depend on what the column's own statements change.
    let work = match dice.pick(&[0, 0, 1, 2]) {
        1 => format!("if (int(r(j)) + j < 6) then\nr(j) = r(j) + 9\n{work}\nend if"),
        2 => format!("do while (int(r(j)) + j < 6)\nr(j) = r(j) + 2\n{work}\nend do"),
        _ => work,
    };

    let items = "map(to: A) map(tofrom: b, r)";
    let [enter, maps, exit] = match dice.pick(&[0, 1, 2, 3]) {
        0 => ["", "", ""].map(String::from),
        1 => ["", items, ""].map(String::from),
        2 => [
            &format!("!$omp target data {items}"),
            "",
            "!$omp end target data",
        ]
        .map(String::from),
        _ => [
            "!$omp target enter data map(to: A, b, r)",
            "",
            "!$omp target exit data map(from: b, r) map(release: A)",
        ]
        .map(String::from),
    };
    let private = "private(row, w, i)";
    let directives = (nesting.before)
        .replace('%', reduction)
        .replace('#', &format!("{maps} map(tofrom: total, highest, bins)"))
        .replace('@', &format!("{private} {reduction}"))
        .replace('^', private)
        .replace(
            "<teams>",
            dice.pick(&["", "num_teams(3)", "thread_limit(40)"]),
        )
        .replace(
            "<threads>",
            dice.pick(&[
                "",
                "num_threads(3)",
                "if(parallel: m > 9)",
                "schedule(static, 2)",
            ]),
        );
    let after = nesting.after;

    let text = format!(
        "subroutine scaleN(column, w, row)
!$omp declare target
T :: column(:), w(:), row, factor
integer :: i
factor = w(2) + 1
!$omp parallel do reduction(+: row)
do i = 1, size(column)
column(i) = column(i) * factor
row = row + column(i)
end do
end subroutine
subroutine caseN(n, m)
integer :: n, m, i, j, highest
{declaration}
T :: b(n, m), r(m), {scratch}, bins(2), row, total, shift
{set_up}
A = 0
A(1:n, 1:m) = reshape([(mod(i * 7, 11), i = 1, n * m)], [n, m])
b = 1; r = 2; bins = 3; total = 4; highest = 5; shift = 6
{enter}
{directives}
do j = 1, m
w = j
row = j
{work}
r(j) = r(j) + row
{tally}
end do
{after}
{exit}
print '(a, 5(1x, i0))', ' caseN', int([sum(b * reshape([(i, i = 1, n * m)], [n, m])), sum(r * [(j, j = 1, m)]), bins(1) + 2 * bins(2), total], 8), highest
end subroutine
"
    );
    // Fortran's own text here is in lower case.
    text.replace('A', array)
        .replace('T', kind)
        .replace('N', &number.to_string())
}
