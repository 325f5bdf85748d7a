// Users' kernels see this file too, so its names are public, and none may be added.

alias Scalar = Real;
const PARTS = 1u;

fn make(x: Real, y: Real) -> Scalar { return x; }
fn re(z: Scalar) -> Real { return z; }
fn im(z: Scalar) -> Real { return Real(0); }
fn conj(z: Scalar) -> Scalar { return z; }
fn mul(a: Scalar, b: Scalar) -> Scalar { return a * b; }
fn abs_squared(z: Scalar) -> Real { return z * z; }

// sum + a·b
fn add_product(sum: Scalar, a: Scalar, b: Scalar) -> Scalar { return sum + a * b; }
