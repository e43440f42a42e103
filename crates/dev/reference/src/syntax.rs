//! The abstract syntax tree of the OpenCL C that the reference interpreter runs.

use std::collections::HashMap;

use crate::types::{Scalar, Type};

#[derive(Default)]
pub struct Program {
    /// The constants at program scope.
    pub variables: Vec<Variable>,
    pub functions: HashMap<String, Function>,
}

pub struct Function {
    pub result: Type,
    pub parameters: Vec<Variable>,
    pub body: Statement,
}

pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// Whether the work-group shares one copy, as of a `local` variable, or each work-item has its
    /// own.
    pub is_shared: bool,
    pub initialiser: Option<Initialiser>,
}

pub enum Initialiser {
    Value(Expression),
    List(Vec<Initialiser>),
}

pub enum Statement {
    Expression(Expression),
    Declaration(Vec<Variable>),
    Block(Vec<Statement>),
    If(Expression, Box<Statement>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Switch(Expression, Vec<Statement>),
    /// `case` with its constant, or `default`.
    Case(Option<u64>),
    Label(String),
    /// The label must come later, in a block around this.
    Goto(String),
    Break,
    Continue,
    Return(Option<Expression>),
}

pub struct Loop {
    /// False for `do`.
    pub tests_first: bool,
    pub test: Option<Expression>,
    pub step: Option<Expression>,
    pub body: Statement,
}

pub enum Expression {
    Constant(Scalar, u64),
    Name(String),
    Call(String, Vec<Expression>),
    Cast(Type, Box<Expression>),
    Vector(Type, Vec<Expression>),
    Index(Box<[Expression; 2]>),
    /// A field, or some components of a vector.
    Member(Box<Expression>, String),
    Address(Box<Expression>),
    Negate(Box<Expression>),
    Complement(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Conditional(Box<[Expression; 3]>),
    Comma(Box<[Expression; 2]>),
    Assign {
        operator: Option<Operator>,
        operands: Box<[Expression; 2]>,
        /// True for `x++` and `x--`.
        gives_old: bool,
    },
}

/// The operators that evaluate both operands. `&&` and `||` become conditionals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}
