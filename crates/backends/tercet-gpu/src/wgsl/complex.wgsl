// Users' kernels see this file too, so its names are public, and none may be added.

// `+` and `-` work as they are, and so does `*` with a Real. Two Scalars need `mul`.
alias Scalar = vec2<Real>;
const PARTS = 2u;

fn make(x: Real, y: Real) -> Scalar { return Scalar(x, y); }
fn re(z: Scalar) -> Real { return z.x; }
fn im(z: Scalar) -> Real { return z.y; }
fn conj(z: Scalar) -> Scalar { return Scalar(z.x, -z.y); }
fn mul(a: Scalar, b: Scalar) -> Scalar { return Scalar(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn abs_squared(z: Scalar) -> Real { return z.x * z.x + z.y * z.y; }

// sum + a·b, in the order that lets a device fuse all four products.
fn add_product(sum: Scalar, a: Scalar, b: Scalar) -> Scalar {
    return Scalar(sum.x + a.x * b.x - a.y * b.y, sum.y + a.x * b.y + a.y * b.x);
}
