//! The shapes of cooperative matrices: those that a device multiplies, and those that a shader declares.
//!
//! The fact `cooperative_matrices` has a word for each multiplication, such as
//! `16x8x16:float16:float16:float32:float32`: M, N and K, and then the types of A, B, C and the result.

use std::fmt;

use super::datum::has_feature;
use crate::model::Facts;

/// The key of the fact that lists a device's multiplications.
pub(super) const FACT: &str = "cooperative_matrices";

/// A matrix's place in `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MatrixRole {
    A,
    B,
    Accumulator,
}

impl MatrixRole {
    /// Reads SPIR-V's number for the use of a cooperative matrix.
    pub fn of_spirv(number: u32) -> Option<Self> {
        [Self::A, Self::B, Self::Accumulator].get(number as usize).copied()
    }
}

/// A cooperative matrix: one whose elements are spread over the invocations that multiply it together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Matrix {
    /// The type of the elements, such as `float16` or `int8`. Whether integers have a sign is up to each
    /// multiplication.
    pub component: String,
    pub rows: u32,
    pub columns: u32,
    /// The matrix's place in a multiplication. NVIDIA's older extension does not state it.
    pub role: Option<MatrixRole>,
}

impl Matrix {
    /// Tells whether the device can multiply such a matrix, if that is known.
    pub fn is_supported_by(&self, device: &Facts) -> Option<bool> {
        let offered = device.words(FACT)?.iter().filter_map(|word| parse_multiplication(word)).flatten();
        let is_alike = |other: &Self| {
            other.component == self.component && self.role.is_none_or(|role| other.role == Some(role))
        };
        let shapes: Vec<(u32, u32)> =
            offered.filter(is_alike).map(|other| (other.rows, other.columns)).collect();
        if shapes.contains(&(self.rows, self.columns)) {
            return Some(true);
        }
        // This feature allows multiples of the shapes in another list, which is not recorded.
        if has_feature(device, "cooperativeMatrixFlexibleDimensions")? {
            let divides = |(rows, columns): &(u32, u32)| {
                self.rows.checked_rem(*rows) == Some(0) && self.columns.checked_rem(*columns) == Some(0)
            };
            return shapes.iter().any(divides).then_some(true);
        }
        Some(false)
    }
}

/// Reads one word of the fact, and gives the matrices A, B, C and the result.
fn parse_multiplication(word: &str) -> Option<[Matrix; 4]> {
    let parts: Vec<&str> = word.split(':').collect();
    let [shape, a, b, c, result] = parts[..] else { return None };
    let numbers: Vec<u32> = shape.split('x').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let [m, n, k] = numbers[..] else { return None };
    let matrix = |component: &str, rows, columns, role| Matrix {
        // A shader's matrix has no sign, so `sint8` and `uint8` both become `int8`.
        component: component.trim_start_matches(['s', 'u']).to_owned(),
        rows,
        columns,
        role: Some(role),
    };
    Some([
        matrix(a, m, k, MatrixRole::A),
        matrix(b, k, n, MatrixRole::B),
        matrix(c, m, n, MatrixRole::Accumulator),
        matrix(result, m, n, MatrixRole::Accumulator),
    ])
}

/// Writes the fact's word for one multiplication. `components` are values of `VkComponentTypeKHR`.
#[cfg(feature = "probe")]
pub(super) fn write_multiplication([m, n, k]: [u32; 3], components: [i32; 4]) -> String {
    const NAMES: [&str; 11] = [
        "float16", "float32", "float64", "sint8", "sint16", "sint32", "sint64", "uint8", "uint16", "uint32",
        "uint64",
    ];
    let name = |number: i32| match number {
        1_000_141_000 => "bfloat16",
        1_000_491_002 => "e4m3",
        1_000_491_003 => "e5m2",
        _ => usize::try_from(number).ok().and_then(|index| NAMES.get(index)).unwrap_or(&"other"),
    };
    format!("{m}x{n}x{k}:{}", components.map(name).join(":"))
}

impl fmt::Display for Matrix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match self.role {
            Some(MatrixRole::A) => " as the left factor",
            Some(MatrixRole::B) => " as the right factor",
            Some(MatrixRole::Accumulator) => " as the accumulator",
            None => "",
        };
        write!(formatter, "a cooperative matrix of {}x{} {}{role}", self.rows, self.columns, self.component)
    }
}
