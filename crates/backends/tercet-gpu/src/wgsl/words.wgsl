// Elements of any type as 64 bits in two words, the low one first. An integer is extended, and a real is
// its bits. Nothing here computes with reals, so no device needs f64 for it, or can treat NaN its own way.
// A type is its class and its width in bits. Constants: BOOL, UNSIGNED, SIGNED, REAL.

alias Word = vec2<u32>;
alias Type = vec2<u32>;

const NONE = Word(0u, 0u);
const UNIT = Word(1u, 0u);
const ALL = Word(0xffffffffu, 0xffffffffu);
const TOP = Word(0u, 0x80000000u);

fn words_in(kind: Type) -> u32 {
    return select(1u, 2u, kind.y == 64u);
}

// From what memory holds. The second word counts only for a type of 64 bits.
fn extended(kind: Type, low: u32, high: u32) -> Word {
    let sign = select(0u, 0xffffffffu, kind.x == SIGNED && low >= 0x80000000u);
    return Word(low, select(sign, high, kind.y == 64u));
}

fn same(a: Word, b: Word) -> bool {
    return a.x == b.x && a.y == b.y;
}

fn below(a: Word, b: Word) -> bool {
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn plus(a: Word, b: Word) -> Word {
    let low = a.x + b.x;
    return Word(low, a.y + b.y + select(0u, 1u, low < a.x));
}

fn negated(a: Word) -> Word {
    return plus(a ^ ALL, UNIT);
}

fn shifted_left(a: Word, by: u32) -> Word {
    if by >= 32u {
        return Word(0u, select(a.x << (by & 31u), 0u, by >= 64u));
    }
    return Word(a.x << by, (a.y << by) | ((a.x >> 1u) >> (31u - by)));
}

fn shifted_right(a: Word, by: u32) -> Word {
    if by >= 32u {
        return Word(select(a.y >> (by & 31u), 0u, by >= 64u), 0u);
    }
    return Word((a.x >> by) | ((a.y << 1u) << (31u - by)), a.y >> by);
}

fn sign_bit(kind: Type) -> Word {
    return shifted_left(UNIT, kind.y - 1u);
}

fn is_negative(kind: Type, a: Word) -> bool {
    return kind.x >= SIGNED && !same(a & sign_bit(kind), NONE);
}

// The bits of a real without its sign.
fn size_of_real(kind: Type, a: Word) -> Word {
    return a & (sign_bit(kind) ^ ALL);
}

fn is_not_a_number(kind: Type, a: Word) -> bool {
    let infinity = select(Word(0x7f800000u, 0u), Word(0u, 0x7ff00000u), kind.y == 64u);
    return kind.x == REAL && below(infinity, size_of_real(kind, a));
}

// An unsigned number that is ordered as the element is. Both zeros share one, and NaN is the greatest.
fn key_of(kind: Type, a: Word) -> Word {
    if kind.x != REAL {
        return select(a, a ^ TOP, kind.x == SIGNED);
    }
    let size = size_of_real(kind, a);
    return select(select(size, negated(size), is_negative(kind, a)) ^ TOP, ALL, is_not_a_number(kind, a));
}
