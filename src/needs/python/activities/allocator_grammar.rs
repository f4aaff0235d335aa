//! The grammar of `PYTORCH_CUDA_ALLOC_CONF`, as torch's `AllocatorConfig.cpp` and `CUDAAllocatorConfig.cpp` read it.
//!
//! A value such as `max_split_size_mb:128,roundup_power2_divisions:[256:1,>:4]` is cut into words and the four marks
//! `,:[]`. Numbers are read as C reads them, so `128MB` is 128.

use crate::text::{clipped, closest};

/// What an option takes as its value.
#[derive(Clone, Copy)]
enum Takes {
    /// `True` or `False`, in just that spelling.
    Truth,
    /// A whole number that is not below this one.
    NumberFrom(u64),
    /// A number of mebibytes that is not below the size of a large segment.
    SplitSize,
    /// A number between 0 and 1, without those two.
    ProperFraction,
    /// A number from 0 to 1.
    Fraction,
    /// A power of two up to 128.
    ThreadCount,
    /// A power of two, or a list that gives one for each size.
    Divisions,
    Backend,
    /// A word or a list that is not checked.
    Anything,
}

const LARGE_SEGMENT_OPTION: &str = "large_segment_size_mb";
const DEFAULT_LARGE_SEGMENT_MIB: u64 = 20;

/// The options of all releases up to 2.16.
const OPTIONS: [(&str, Takes); 22] = [
    ("backend", Takes::Backend),
    ("expandable_segments", Takes::Truth),
    ("expandable_segments_reserve", Takes::Anything),
    ("expandable_segments_reserve_by_class", Takes::Anything),
    ("garbage_collection_threshold", Takes::ProperFraction),
    ("graph_capture_record_stream_reuse", Takes::Truth),
    (LARGE_SEGMENT_OPTION, Takes::NumberFrom(11)),
    ("max_non_split_rounding_mb", Takes::SplitSize),
    ("max_split_size_mb", Takes::SplitSize),
    ("per_process_memory_fraction", Takes::Fraction),
    ("pinned_free_catch_all", Takes::Truth),
    ("pinned_max_cached_size_mb", Takes::NumberFrom(0)),
    ("pinned_max_round_threshold_mb", Takes::NumberFrom(0)),
    ("pinned_num_register_threads", Takes::ThreadCount),
    ("pinned_reserve_segment_size_mb", Takes::NumberFrom(1)),
    ("pinned_use_background_threads", Takes::Truth),
    ("pinned_use_cuda_host_register", Takes::Truth),
    ("pinned_use_hip_host_register", Takes::Truth),
    ("release_lock_on_cudamalloc", Takes::Truth),
    ("release_lock_on_hipmalloc", Takes::Truth),
    ("roundup_power2_divisions", Takes::Divisions),
    ("throw_on_cudamalloc_oom", Takes::Truth),
];

/// The rules of one build of torch.
pub(crate) struct Grammar<'a> {
    /// Whether it has the parser of release 2.10 and later, which takes any token where a colon or a comma belongs.
    pub is_shared_parser: bool,
    pub is_rocm: bool,
    /// Tells whether the parser's library has a name among its strings, or gives `None` if that cannot be read.
    pub library_has: &'a dyn Fn(&str) -> Option<bool>,
}

/// The tokens that are still to be read.
type Tokens<'t> = std::iter::Peekable<std::slice::Iter<'t, String>>;

impl Grammar<'_> {
    /// Checks a value. The error is a clause that names its first mistake.
    pub fn check(&self, value: &str) -> Result<(), String> {
        // The older parser drops only spaces, so the carriage return from a Windows file stays in the last word.
        let is_dropped = |c: char| c == ' ' || (self.is_shared_parser && c.is_ascii_whitespace());
        let all = tokenize(&value.replace(is_dropped, ""));
        let large_segment = all.windows(3).rfind(|option| option[0] == LARGE_SEGMENT_OPTION);
        let large_segment =
            large_segment.and_then(|option| leading_integer(&option[2])).unwrap_or(DEFAULT_LARGE_SEGMENT_MIB);
        let least_split = large_segment.saturating_add(u64::from(!self.is_shared_parser));
        let mut tokens = all.iter().peekable();
        while let Some(name) = tokens.next() {
            let takes = self.find_option(name)?;
            self.skip_mark(&mut tokens, ":")
                .and_then(|()| self.check_value(takes, &mut tokens, least_split))
                .map_err(|wanted| format!("{name} needs {wanted}"))?;
            if tokens.peek().is_some() {
                self.skip_mark(&mut tokens, ",")
                    .map_err(|_| format!("a comma must follow the value of {name}"))?;
            }
        }
        Ok(())
    }

    /// Finds what an option takes. One that is newer than [`OPTIONS`] is known by its name in the library.
    fn find_option(&self, name: &str) -> Result<Takes, String> {
        let is_in_release = |name: &str| (self.library_has)(name) != Some(false);
        let may_be_newer = || {
            self.is_shared_parser
                && name.contains('_')
                && (self.library_has)(&format!("\0{name}")) == Some(true)
        };
        match OPTIONS.iter().find(|(known, _)| *known == name) {
            Some((_, takes)) if is_in_release(name) => Ok(*takes),
            Some(_) => Err(format!("this release does not have the option {name} yet")),
            None if may_be_newer() => Ok(Takes::Anything),
            None => {
                let near = closest(
                    name,
                    OPTIONS.iter().map(|(known, _)| *known).filter(|known| is_in_release(known)),
                );
                let suggestion = near.map(|near| format!(" (the nearest is {near})")).unwrap_or_default();
                Err(format!("`{}` is not an option{suggestion}", clipped(name, 60)))
            }
        }
    }

    fn skip_mark(&self, tokens: &mut Tokens<'_>, mark: &str) -> Result<(), String> {
        let is_there = tokens.next().is_some_and(|token| token == mark || self.is_shared_parser);
        if is_there { Ok(()) } else { Err("a colon and a value".to_owned()) }
    }

    /// Reads one option's value. The error says what the option needs.
    fn check_value(&self, takes: Takes, tokens: &mut Tokens<'_>, least_split: u64) -> Result<(), String> {
        let token = tokens.next().ok_or("a value")?.as_str();
        let (integer, fraction) = (leading_integer(token), leading_decimal(token));
        // The older parser reads a number into an `int`.
        let fits = |number: &u64| self.is_shared_parser || i32::try_from(number.cast_signed()).is_ok();
        let at_least = |least| (integer.filter(fits) >= Some(least), format!("a number of at least {least}"));
        let (is_valid, wanted) = match takes {
            Takes::Truth => (["True", "False"].contains(&token), "`True` or `False`".to_owned()),
            Takes::NumberFrom(least) => at_least(least),
            Takes::SplitSize => at_least(least_split),
            Takes::ProperFraction => (
                fraction.is_some_and(|share| share > 0.0 && share < 1.0),
                "a number above 0 and below 1".to_owned(),
            ),
            Takes::Fraction => (
                fraction.is_some_and(|share| (0.0..=1.0).contains(&share)),
                "a number from 0 to 1".to_owned(),
            ),
            Takes::ThreadCount => (
                integer.is_some_and(|count| count.is_power_of_two() && count <= 128),
                "a power of two up to 128".to_owned(),
            ),
            Takes::Divisions => {
                let is_valid = if token == "[" {
                    self.skip_division_list(tokens).is_some()
                } else {
                    integer.is_some_and(u64::is_power_of_two)
                };
                (is_valid, "a power of two, or a list of them such as `[256:1,>:4]`".to_owned())
            }
            Takes::Backend => {
                let is_valid = ["native", "cudaMallocAsync"].contains(&token)
                    || (self.is_rocm && token == "hipMallocAsync");
                (is_valid, "`native` or `cudaMallocAsync`".to_owned())
            }
            Takes::Anything => {
                (token != "[" || tokens.any(|token| token == "]"), "a closing bracket".to_owned())
            }
        };
        if is_valid { Ok(()) } else { Err(wanted) }
    }

    /// Reads the rest of a list such as `[256:1,>:4]`, or returns `None` if it is malformed.
    fn skip_division_list(&self, tokens: &mut Tokens<'_>) -> Option<()> {
        while let Some(size) = tokens.next() {
            if size == "]" {
                return Some(());
            }
            self.skip_mark(tokens, ":").ok()?;
            leading_integer(tokens.next()?)
                .filter(|divisions| *divisions == 0 || divisions.is_power_of_two())?;
            if size != ">" {
                leading_integer(size).filter(|size| size.is_power_of_two())?;
            }
            if *tokens.peek()? != "]" {
                self.skip_mark(tokens, ",").ok()?;
            }
        }
        // The older parser does not miss the closing bracket.
        (!self.is_shared_parser).then_some(())
    }
}

/// Cuts a value into words and marks.
fn tokenize(text: &str) -> Vec<String> {
    regex!(r"[,:\[\]]|[^,:\[\]]+").find_iter(text).map(|token| token.as_str().to_owned()).collect()
}

/// Reads the whole number that a word starts with. As in C, a negative one becomes a very large one.
fn leading_integer(word: &str) -> Option<u64> {
    let parts = regex!(r"^([+-]?)([0-9]+)").captures(word)?;
    let magnitude: u64 = parts[2].parse().ok()?;
    Some(if &parts[1] == "-" { magnitude.wrapping_neg() } else { magnitude })
}

/// Reads the decimal number that a word starts with.
fn leading_decimal(word: &str) -> Option<f64> {
    regex!(r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?").find(word)?.as_str().parse().ok()
}

/// Mends the usual slips, if the value has any: `=` for a colon, `;` for a comma, stray quotes, and `true` for `True`.
pub(crate) fn corrected(value: &str) -> Option<String> {
    let with_marks = value.replace('=', ":").replace(';', ",").replace(['"', '\'', '\r'], "");
    let respell = |token: String| match token.trim().to_lowercase().as_str() {
        "true" => "True".to_owned(),
        "false" => "False".to_owned(),
        _ => token,
    };
    Some(tokenize(&with_marks).into_iter().map(respell).collect::<String>()).filter(|mended| mended != value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tells whether the older parser and the shared one accept a value.
    fn accepted_by(value: &str) -> [bool; 2] {
        [false, true].map(|is_shared_parser| {
            Grammar { is_shared_parser, is_rocm: false, library_has: &|_| None }.check(value).is_ok()
        })
    }

    #[test]
    fn both_parsers_take_what_torch_takes() {
        for value in [
            "",
            "max_split_size_mb:128,",
            "max_split_size_mb:128MB",
            "expandable_segments: True",
            "backend:cudaMallocAsync,garbage_collection_threshold:.6",
            "roundup_power2_divisions:[256:1,512:2,>:8],max_split_size_mb:21",
        ] {
            assert_eq!(accepted_by(value), [true, true], "{value}");
        }
    }

    #[test]
    fn both_parsers_refuse_what_torch_refuses() {
        for value in [
            "bogus",
            "bogus:1",
            "max_split_size_mb=128",
            "max_split_size_mb:10",
            "max_split_size_mb:",
            "garbage_collection_threshold:1.5",
            "backend:foo",
            "expandable_segments:true",
            "expandable_segments:True max_split_size_mb:128",
            "max_split_size_mb:128;garbage_collection_threshold:0.6",
            "roundup_power2_divisions:[256:3]",
        ] {
            assert_eq!(accepted_by(value), [false, false], "{value}");
        }
    }

    #[test]
    fn the_shared_parser_is_more_lenient() {
        for value in
            ["max_split_size_mb:20", "max_split_size_mb,128", "backend:native:expandable_segments:True"]
        {
            assert_eq!(accepted_by(value), [false, true], "{value}");
        }
    }

    #[test]
    fn slips_are_mended() {
        let mended = corrected("'max_split_size_mb=128;expandable_segments=true'");
        assert_eq!(mended.as_deref(), Some("max_split_size_mb:128,expandable_segments:True"));
        assert_eq!(corrected("bogus:1"), None);
    }
}
