//! From WGSL, through naga's validated form of it, to the C++ that CUDA and HIP share.
//!
//! The text keeps WGSL's meaning: integers wrap, division by zero is defined, variables start at
//! zero, and an index never leaves its array. None of the shader's own names or comments reach it.
//! Anything outside the subset is refused by name.

mod expression;
mod operation;
mod statement;
mod types;

use std::fmt::{Display, Write};

use expression::Scope;
use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Binding, BuiltIn, GlobalVariable, Handle, Module, StorageAccess};
use tercet_core::{Error, ErrorKind, Result};
use tercet_gpu::driver::{MAX_PARAMETER_BYTES, Source, VENDOR_PREFIX};

/// The kernel's name in the text.
pub const ENTRY: &std::ffi::CStr = c"tercet_main";

/// A kernel in C++. It takes its parameters by value, then the address of each storage buffer, and
/// then the words in each as a 32-bit number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translation {
    /// The whole text, which includes no header.
    pub text: String,
    /// Threads in a workgroup.
    pub group: u32,
    /// Storage buffers.
    pub buffers: usize,
}

fn outside(what: impl Display) -> Error {
    let message = format!("the WGSL uses {what}, which is not translated for cuda and hip.");
    Error::new(ErrorKind::Refused, message)
}

/// The name of an enum's variant.
fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// A module that holds only what its entry point uses.
struct Shader {
    module: Module,
    info: ModuleInfo,
    trusted: bool,
}

/// Translates a shader, or says what is wrong with it.
pub fn translate(source: &Source) -> Result<Translation> {
    let shader = Shader::parse(source)?;
    let [entry] = &shader.module.entry_points[..] else {
        return Err(outside("a second entry point"));
    };
    let [group, 1, 1] = entry.workgroup_size else {
        return Err(outside("a workgroup of more than one dimension"));
    };
    let mut text = format!(
        "#define TERCET_OWN_KERNEL {}\n{}\nnamespace tercet {{\n",
        u8::from(source.trusted),
        include_str!("prelude.h")
    );
    shader.declare_structs(&mut text)?;
    shader.declare_tables(&mut text)?;
    for (handle, function) in shader.module.functions.iter() {
        shader.define(
            &mut text,
            &format!("function{}", handle.index()),
            function,
            &shader.info[handle],
        )?;
    }
    shader.define(&mut text, "run", &entry.function, shader.info.get_entry_point(0))?;
    shader.define_entry(&mut text, &entry.function, group, &source.writes)?;
    text.push_str("}\n");
    Ok(Translation { text, group, buffers: source.writes.len() })
}

impl Shader {
    fn parse(source: &Source) -> Result<Self> {
        let wgsl = &source.wgsl;
        let faulty =
            |why: String| Error::invalid(format!("the WGSL does not compile: {}", why.trim()));
        let validate = |module: &Module| {
            let outcome =
                Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module);
            outcome.map_err(|error| faulty(error.emit_to_string(wgsl)))
        };
        let mut module = naga::front::wgsl::parse_str(wgsl)
            .map_err(|error| faulty(error.emit_to_string(wgsl)))?;
        validate(&module)?;
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        Ok(Self { info: validate(&module)?, module, trusted: source.trusted })
    }

    /// Constant arrays get a place in memory, since they may be indexed at run time.
    fn declare_tables(&self, text: &mut String) -> Result<()> {
        for (handle, constant) in self.module.constants.iter() {
            if self.is_array(constant.ty) {
                let (ty, value) =
                    (self.named(constant.ty)?, Scope::global(self).value(constant.init)?);
                let _ =
                    writeln!(text, "static __device__ const {ty} k{} = {value};", handle.index());
            }
        }
        Ok(())
    }

    /// The globals that a function needs. They are passed one by one, so that all stay in registers.
    fn globals<'a>(
        &'a self,
        info: &'a FunctionInfo,
    ) -> impl Iterator<Item = (Handle<GlobalVariable>, &'a GlobalVariable)> {
        self.module.global_variables.iter().filter(|(handle, _)| !info[*handle].is_empty())
    }

    fn global_arguments(&self, info: &FunctionInfo) -> Vec<String> {
        let argument = |(handle, global): (Handle<_>, &GlobalVariable)| match global.space {
            AddressSpace::Storage { .. } => format!("g{0}, last{0}", handle.index()),
            _ => format!("g{}", handle.index()),
        };
        self.globals(info).map(argument).collect()
    }

    fn define(
        &self,
        text: &mut String,
        name: &str,
        function: &naga::Function,
        info: &FunctionInfo,
    ) -> Result<()> {
        let mut parameters = Vec::new();
        for (index, argument) in function.arguments.iter().enumerate() {
            parameters.push(format!("{} a{index}", self.named(argument.ty)?));
        }
        for (handle, global) in self.globals(info) {
            let index = handle.index();
            parameters.push(match global.space {
                AddressSpace::Storage { .. } => {
                    format!("{}char* g{index}, u32 last{index}", constness(global))
                }
                AddressSpace::Uniform => format!("const {}& g{index}", self.named(global.ty)?),
                AddressSpace::Private | AddressSpace::WorkGroup => {
                    format!("{}& g{index}", self.named(global.ty)?)
                }
                space => {
                    return Err(outside(format_args!("the address space {}", variant(&space))));
                }
            });
        }
        let result = match &function.result {
            Some(result) => self.named(result.ty)?,
            None => "void".to_owned(),
        };
        let body = match self.vendors_own(function, &result) {
            Some(body) => body,
            None => Scope::of(self, function, info).body(function)?,
        };
        let _ =
            writeln!(text, "TERCET_FUNCTION {result} {name}({}) {{\n{body}}}", list(parameters));
        Ok(())
    }

    /// A body that calls the vendor's mathematical library, for the functions that stand for it.
    fn vendors_own(&self, function: &naga::Function, result: &str) -> Option<String> {
        match function.name.as_deref().filter(|_| self.trusted)? {
            "sincospi" if result == "Vector<f64, 2>" => Some(format!(
                "{result} pair;\nsincospi(a0, &pair.c[0], &pair.c[1]);\nreturn pair;\n"
            )),
            name => {
                let arguments = (0..function.arguments.len()).map(|index| format!("a{index}"));
                Some(format!(
                    "return {}({});\n",
                    name.strip_prefix(VENDOR_PREFIX)?,
                    list(arguments)
                ))
            }
        }
    }

    fn define_entry(
        &self,
        text: &mut String,
        function: &naga::Function,
        group: u32,
        writes: &[bool],
    ) -> Result<()> {
        let (info, mut body) = (self.info.get_entry_point(0), String::new());
        let mut uniform = "u32".to_owned();
        for (handle, global) in self.globals(info) {
            if global.space == AddressSpace::Uniform {
                uniform = self.named(global.ty)?;
            }
            body += &self.set_up(handle.index(), global, writes)?;
        }
        let addresses = writes.iter().zip(1..).map(|(&writes, slot)| match writes {
            true => format!("char* buffer{slot}"),
            false => format!("const char* __restrict__ buffer{slot}"),
        });
        let sizes = (1..=writes.len()).map(|slot| format!("u32 words{slot}"));
        let first = format!("TERCET_PARAMETERS {uniform} parameters");
        let built_in: Result<Vec<_>> = function.arguments.iter().map(built_in(group)).collect();
        let _ = writeln!(
            text,
            "extern \"C\" __global__ void __launch_bounds__({group}) {}({}) {{\n{body}run({});\n}}",
            ENTRY.to_string_lossy(),
            list([first].into_iter().chain(addresses).chain(sizes)),
            list(built_in?.into_iter().chain(self.global_arguments(info))),
        );
        Ok(())
    }

    /// The entry point's lines for one global.
    fn set_up(&self, index: usize, global: &GlobalVariable, writes: &[bool]) -> Result<String> {
        let slot = global.binding.as_ref().map(|binding| (binding.group, binding.binding as usize));
        Ok(match (global.space, slot) {
            (AddressSpace::Uniform, Some((0, 0))) => {
                if self.shared_bytes(global.ty)? > MAX_PARAMETER_BYTES {
                    return Err(outside(format_args!(
                        "over {MAX_PARAMETER_BYTES} bytes of parameters"
                    )));
                }
                format!("const auto& g{index} = parameters;\n")
            }
            (AddressSpace::Storage { .. }, Some((0, slot @ 1..))) if slot <= writes.len() => {
                self.shared_bytes(global.ty)?;
                let last = self.tail(global.ty).map_or("0".to_owned(), |(offset, stride)| {
                    let [offset, stride] = [offset / 4, stride / 4];
                    format!(
                        "(greater(words{slot}, {}u) - {offset}u) / {stride}u - 1",
                        offset + stride
                    )
                });
                format!("auto g{index} = buffer{slot};\nconst u32 last{index} = {last};\n")
            }
            (AddressSpace::Private, _) => {
                let ty = self.named(global.ty)?;
                let value = global.init.map(|init| Scope::global(self).value(init)).transpose()?;
                format!("{ty} g{index} = {};\n", value.unwrap_or("{}".to_owned()))
            }
            (AddressSpace::WorkGroup, _) => {
                let start = match self.trusted {
                    true => format!("TERCET_UNWRITTEN(g{index});"),
                    false => format!("if (threadIdx.x == 0) g{index} = {{}};\n__syncthreads();"),
                };
                format!("__shared__ {} g{index};\n{start}\n", self.named(global.ty)?)
            }
            _ => return Err(outside("a binding of its own")),
        })
    }
}

fn constness(global: &GlobalVariable) -> &'static str {
    match global.space {
        AddressSpace::Storage { access } if access.contains(StorageAccess::STORE) => "",
        _ => "const ",
    }
}

fn built_in(group: u32) -> impl Fn(&naga::FunctionArgument) -> Result<String> {
    move |argument| {
        let Some(Binding::BuiltIn(which)) = argument.binding else {
            return Err(outside("a struct of built-in values"));
        };
        let components = match which {
            BuiltIn::LocalInvocationIndex => return Ok("threadIdx.x".to_owned()),
            BuiltIn::SubgroupId => return Ok("threadIdx.x / u32(warpSize)".to_owned()),
            BuiltIn::SubgroupInvocationId => return Ok("threadIdx.x % u32(warpSize)".to_owned()),
            BuiltIn::NumSubgroups => return Ok(format!("{group}u / u32(warpSize)")),
            BuiltIn::GlobalInvocationId => &format!("blockIdx.x * {group}u + threadIdx.x, 0, 0"),
            BuiltIn::LocalInvocationId => "threadIdx.x, 0, 0",
            BuiltIn::WorkGroupId => "blockIdx.x, 0, 0",
            BuiltIn::NumWorkGroups => "gridDim.x, 1, 1",
            _ => return Err(outside(format_args!("the built-in value {}", variant(&which)))),
        };
        Ok(format!("Vector<u32, 3>{{{{{components}}}}}"))
    }
}
