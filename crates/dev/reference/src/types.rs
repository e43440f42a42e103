//! The reference interpreter's model of OpenCL C's types, with their layout and conversions.
//! Address spaces and qualifiers are no part of a type here.

use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// A type of number. Its values are held as their bits, in the low bytes of a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    pub bytes: usize,
}

pub const UCHAR: Scalar = Scalar { kind: Kind::Unsigned, bytes: 1 };
pub const INT: Scalar = Scalar { kind: Kind::Signed, bytes: 4 };
pub const UINT: Scalar = Scalar { kind: Kind::Unsigned, bytes: 4 };
pub const LONG: Scalar = Scalar { kind: Kind::Signed, bytes: 8 };
pub const ULONG: Scalar = Scalar { kind: Kind::Unsigned, bytes: 8 };
pub const FLOAT: Scalar = Scalar { kind: Kind::Float, bytes: 4 };
pub const DOUBLE: Scalar = Scalar { kind: Kind::Float, bytes: 8 };

impl Scalar {
    pub fn bits(self) -> u32 {
        8 * self.bytes as u32
    }

    /// The integer that `bits` stand for.
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        match self.kind {
            Kind::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        }
    }

    /// The low bits of `integer`.
    pub fn wrap(self, integer: i128) -> u64 {
        integer as u64 & u64::MAX >> (64 - self.bits())
    }

    /// The bits of the nearest integer of this type.
    pub fn saturate(self, integer: i128) -> u64 {
        let least = if self.kind == Kind::Signed { -1 << (self.bits() - 1) } else { 0 };
        self.wrap(integer.clamp(least, least + (1 << self.bits()) - 1))
    }

    /// The floating-point number that `bits` stand for.
    pub fn real(self, bits: u64) -> f64 {
        if self == FLOAT { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of the nearest floating-point number of this type.
    pub fn round(self, real: f64) -> u64 {
        if self == FLOAT { (real as f32).to_bits().into() } else { real.to_bits() }
    }

    /// Converts as a cast does. A floating-point number that is out of range may become any
    /// integer, and here saturates.
    pub fn convert(self, bits: u64, to: Self) -> u64 {
        match (self.kind, to.kind) {
            _ if self == to => bits,
            (Kind::Float, Kind::Float) => to.round(self.real(bits)),
            (Kind::Float, _) => to.saturate(self.real(bits) as i128),
            // By way of `f64` it would be rounded twice.
            _ if to == FLOAT => (self.integer(bits) as f32).to_bits().into(),
            (_, Kind::Float) => to.round(self.integer(bits) as f64),
            _ => to.wrap(self.integer(bits)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    /// A vector of this length, or a scalar if that is 1.
    Number(Scalar, usize),
    Pointer(Rc<Type>),
    Array(Rc<Type>, usize),
    /// A struct or a union.
    Record(Rc<[Field]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub offset: usize,
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Number(scalar, 1)
    }
}

impl Type {
    /// The scalar or vector type with a name such as `uint4`.
    pub fn number(name: &str) -> Option<Self> {
        let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let (kind, bytes) = match element {
            "char" => (Kind::Signed, 1),
            "uchar" => (Kind::Unsigned, 1),
            "short" => (Kind::Signed, 2),
            "ushort" => (Kind::Unsigned, 2),
            "int" => (Kind::Signed, 4),
            "uint" => (Kind::Unsigned, 4),
            "long" => (Kind::Signed, 8),
            "ulong" => (Kind::Unsigned, 8),
            "float" => (Kind::Float, 4),
            "double" => (Kind::Float, 8),
            _ => return None,
        };
        Some(Self::Number(Scalar { kind, bytes }, name[element.len()..].parse().unwrap_or(1)))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Void => 0,
            Self::Number(scalar, length) => scalar.bytes * length.next_power_of_two(),
            Self::Pointer(_) => 8,
            Self::Array(element, length) => element.size() * length,
            Self::Record(fields) => {
                let end = fields.iter().map(|field| field.offset + field.ty.size()).max();
                end.unwrap_or(0).next_multiple_of(self.align())
            }
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Self::Array(element, _) => element.align(),
            Self::Record(fields) => fields.iter().map(|field| field.ty.align()).max().unwrap_or(1),
            _ => self.size(),
        }
    }

    /// The type and the number of the components in which a value is held. A pointer is held as one
    /// `ulong`, and an array or a record as its bytes.
    pub fn components(&self) -> (Scalar, usize) {
        match *self {
            Self::Number(scalar, length) => (scalar, length),
            Self::Pointer(_) => (ULONG, 1),
            _ => (UCHAR, self.size()),
        }
    }

    /// What a pointer points at.
    pub fn target(&self) -> &Self {
        let Self::Pointer(target) = self else { panic!("`{self:?}` is not a pointer") };
        target
    }

    /// The type after the integer promotions, which leave vectors alone.
    pub fn promoted(&self) -> Self {
        match self {
            Self::Number(scalar, 1) if scalar.bytes < 4 => INT.into(),
            _ => self.clone(),
        }
    }

    /// The type to which the usual arithmetic conversions bring two operands.
    pub fn common(&self, other: &Self) -> Self {
        let rank = |ty: &Self| {
            let (scalar, length) = ty.components();
            (length, scalar.kind == Kind::Float, scalar.bytes, scalar.kind)
        };
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}
