//! The translation keeps WGSL's meaning where C++ has another. Each answer is the WGSL specification's.

use tercet_core::{ErrorKind, Result};
use tercet_drivers::native::Vendor;
use tercet_drivers::translate::translate;
use tercet_gpu::driver::Source;

use super::emulator::open;

/// Conditions on `z`, `i` and `x`, which are zeros that no compiler can see.
const TRUTHS: &[&str] = &[
    "7u / z == 7u && 7u % z == 0u && -7 / i == -7 && -7 % i == 0 && (i - 7) / 2 == -3 && (i - 7) % 2 == -1",
    "least / (i - 1) == least && least % (i - 1) == 0 && -least == least && abs(least) == least",
    "least - 1 == 0x7fffffff && (i + 0x10000) * 0x10000 == 0 && z - 1u == 0xffffffffu",
    "1u << (z + 33u) == 2u && least >> (z + 63u) == -1 && (i - 1) << 31u == least",
    "(u64(z) + 1lu) << (z + 97u) == 0x200000000lu && i64(i - 1) == -1li && u32(u64(z) - 1lu) == 0xffffffffu",
    "u32(x - 5.0) == 0u && u32(x + 1e20) == 4294967040u && i32(x + 1e20) == 2147483520 && i32(x - 1e20) == least",
    "i32(f64(x) + 1e20) == 0x7fffffff && i32(x - 2.9) == -2 && bool(x + 0.5) && f32(z == 0u) == 1.0",
    "round(x + 2.5) == 2.0 && round(f64(x) - 3.5) == -4.0 && (x - 7.5) % 2.0 == -1.5 && fract(x - 0.25) == 0.75",
    "sign(x) == 0.0 && sign(i - 9) == -1 && step(x, x) == 1.0 && saturate(x + 3.0) == 1.0 && clamp(i, 2, 5) == 2",
    "mix(x, 8.0, 0.25) == 2.0 && smoothstep(x, 4.0, 1.0) == 0.15625 && inverseSqrt(x + 4.0) == 0.5",
    "length(vec2(x + 3.0, 4.0)) == 5.0 && distance(x, 2.0) == 2.0 && dot(vec3(i + 1, 2, 3), vec3(4, 5, 6)) == 32",
    "abs(sqrt(f64(x) + 2.0) - 1.4142135623730951) < 1e-16 && ldexp(f64(x) + 1.0, i - 1074) > 0.0",
    "abs(degrees(radians(x + 90.0)) - 90.0) < 1e-4 && fma(x + 2.0, 3.0, 1.0) == 7.0 && pow(x + 2.0, 3.0) == 8.0",
    "countOneBits(i - 1) == 32 && reverseBits(z + 1u) == 0x80000000u && ~z == 0xffffffffu",
    "bitcast<u32>(x + 1.0) == 0x3f800000u && bitcast<f64>(u64(z) | (1lu << 62u)) == 2.0 && bitcast<i32>(-x) == least",
    "all(select(vec2(i), vec2(1, 2), vec2(false, true)) == vec2(0, 2)) && !any(vec3(z) > vec3(0u))",
    "all(vec4(vec2(x, 1.0).yx, 2.0 * vec2(x + 1.0)) == vec4(1.0, 0.0, 2.0, 2.0))",
    "TABLE[z + 1u] == 5 && TABLE[i - 1] > 0 && TABLE[z + 99u] > 0 && vec2(1, 1)[z + 7u] == 1",
    "arrayLength(&out.answers) == 63u && out.answers[z + 1000000u] == out.answers[62]",
    "tile[z + 1u] == 0u && own == 4",
    "fresh_each_turn(z) == 3u && skipping(z) == 8u && choosing(i) == 121",
    "in_order(z) == 12u && copied(z) == 5u",
    "atomicAdd(&out.count, 2u) == 0xffffffffu && atomicMax(&out.count, 7u) == 1u && atomicLoad(&out.count) == 7u",
];

const FRAME: &str = "
enable wgpu_f64;
struct Out { count: atomic<u32>, answers: array<u32> }
struct Pair { first: u32, rest: array<u32, 2> }
@group(0) @binding(0) var<uniform> p: vec4<u32>;
@group(0) @binding(1) var<storage, read_write> out: Out;
var<workgroup> tile: array<u32, 2>;
var<private> own = 4;
const TABLE = array(3, 5, 7);

fn fresh_each_turn(z: u32) -> u32 {
    var total = z;
    for (var turn = 0; turn < 3; turn++) { var fresh: u32; fresh += 1u; total += fresh; }
    return total;
}
fn skipping(z: u32) -> u32 {
    var n = z;
    var total = z;
    loop {
        let next = n + 1u;
        switch n { case 2u: { continue; } case 4u: { break; } default: {} }
        total += n;
        continuing { n = next; break if n == 5u; }
    }
    return total;
}
fn choosing(i: i32) -> i32 {
    var digits = 0;
    for (var n = i - 1; n < 2; n++) { switch n { case -1, 1: { digits = 10 * digits + 1; } default: { digits = 10 * digits + 2; } } }
    return digits;
}
fn bump(at: ptr<function, u32>) -> u32 { *at += 1u; return *at; }
fn in_order(z: u32) -> u32 { var n = z; return 100u * n + 10u * bump(&n) + bump(&n); }
fn copied(z: u32) -> u32 {
    var pair = Pair(z, array(5u, 6u));
    let before = pair;
    pair.rest[z] = 9u;
    return before.rest[z];
}

@compute @workgroup_size(1)
fn main() {
    let z = p.x; let i = i32(z); let x = f32(z); let least = i - 0x7fffffff - 1;
    BODY
}";

fn framed(body: &str) -> Source {
    Source {
        name: "meaning",
        wgsl: FRAME.replace("BODY", body),
        writes: vec![true],
        trusted: false,
    }
}

pub fn source() -> Source {
    let lines = TRUTHS.iter().enumerate().map(|(index, truth)| {
        let parts: Vec<_> = truth.split(" && ").map(|part| format!("({part})")).collect();
        format!("out.answers[{index}] = u32({});\n", parts.join(" && "))
    });
    framed(&lines.collect::<String>())
}

#[test]
fn wgsl_keeps_its_meaning() -> Result<()> {
    let driver = open(Vendor::Cuda);
    let (program, buffer, mut words) =
        (driver.compile(&source())?, driver.allocate(256)?, [0u32; 64]);
    crate::support::launch(&*driver, program, &buffer, 1)?;
    driver.download(&buffer, 0, bytemuck::cast_slice_mut(&mut words))?;
    let false_ones: Vec<_> =
        TRUTHS.iter().zip(&words[1..]).filter(|(_, word)| **word != 1).collect();
    assert!(false_ones.is_empty(), "{false_ones:#?}");
    Ok(())
}

#[test]
fn what_lies_outside_the_subset_is_refused_by_name() {
    let uses = [
        ("out.answers[0] = pack4x8unorm(vec4(x));", "", "pack4x8unorm"),
        ("out.answers[0] = u32((mat2x2(x, x, x, x) * vec2(x)).x);", "", "Matrix"),
        (
            "let swapped = atomicCompareExchangeWeak(&out.count, z, z);",
            "",
            "atomicCompareExchangeWeak",
        ),
        ("out.answers[0] = subgroupAdd(z);", "", "Subgroup"),
        ("out.answers[0] = knob;", "override knob = 1u;", "Override"),
        (
            "out.answers[0] = mine[z];",
            "@group(1) @binding(0) var<storage> mine: array<u32>;",
            "a binding of its own",
        ),
    ];
    for (body, declaration, name) in uses {
        let mut source = framed(body);
        source.wgsl += declaration;
        let error = translate(&source).unwrap_err();
        assert!(error.kind() == ErrorKind::Refused && error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_users_words_never_reach_the_text_and_a_mistake_is_shown_at_its_line() -> Result<()> {
    let mut source = framed(
        "var asm_volatile = z; /* */ out.answers[0] = vendor_exit(asm_volatile); // #include <x>",
    );
    source.wgsl += "fn vendor_exit(code: u32) -> u32 { return code; }";
    let text = translate(&source)?.text;
    assert!(["asm_volatile", "exit", "#include"].iter().all(|word| !text.contains(word)));
    let error =
        translate(&Source { wgsl: "\nfn f() -> u32 { return valeu; }".to_owned(), ..source })
            .unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("wgsl:2:24"),
        "{error}"
    );
    Ok(())
}
