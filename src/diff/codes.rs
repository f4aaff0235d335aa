//! A small number for each machine, in as few bytes as will do.

/// A position in a list of distinct values.
pub(super) type Code = u32;

/// Most aspects have one value in a whole fleet, and nearly all the others a few.
pub(super) enum Codes {
    Same(Code, usize),
    Narrow(Vec<u8>),
    Wide(Vec<Code>),
}

impl Codes {
    pub fn new() -> Self {
        Self::Same(0, 0)
    }

    pub fn of(&self, machine: u32) -> Code {
        match self {
            Self::Same(code, _) => *code,
            Self::Narrow(codes) => codes[machine as usize].into(),
            Self::Wide(codes) => codes[machine as usize],
        }
    }

    pub fn push(&mut self, code: Code) {
        match (&mut *self, u8::try_from(code)) {
            (Self::Same(same, count), _) if *same == code || *count == 0 => {
                (*same, *count) = (code, *count + 1)
            }
            (Self::Narrow(codes), Ok(narrow)) => codes.push(narrow),
            (Self::Wide(codes), _) => codes.push(code),
            (Self::Same(same, count), _) => {
                *self = match u8::try_from(*same) {
                    Ok(narrow) => Self::Narrow(vec![narrow; *count]),
                    Err(_) => Self::Wide(vec![*same; *count]),
                };
                self.push(code);
            }
            (Self::Narrow(codes), Err(_)) => {
                *self = Self::Wide(codes.iter().copied().map(Code::from).chain([code]).collect());
            }
        }
    }
}
