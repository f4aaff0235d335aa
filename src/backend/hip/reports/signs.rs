//! Tells whether a text is about AMD's GPUs. Most texts are not, and then none of HIP's other patterns for single
//! lines need be compiled.

/// Whether `text` has one of the words that every line about HIP has.
pub(super) fn names_amd(text: &str) -> bool {
    let words = regex!(concat!(
        r"ROC[mMk]|rocm|rocBLAS|rocblas|HIP|hip[A-Z]|amdhip|lib(?:hip|roc|rccl|amd_)|RCCL|HSA[_ ]|MARKET_NAME",
        r"|AMD (?:GPU|driver)|hsa[ _-]|kfd|amdgpu|AMD-?SMI|gfx[0-9]|Radeon|Instinct|xnack|MIOpen|miopen",
        r"|by GPU node|Tensile|PCI rejects",
    ));
    words.is_match(text)
}

/// Whether CUDA's words in `text` are about HIP, as they are in programs that were ported to it. That is so
/// under a ROCm build of PyTorch, and where the text shows an AMD GPU and none of NVIDIA's.
pub(super) fn uses_hip(text: &str) -> bool {
    names_amd(text)
        && (regex!(r"ROCM used to build PyTorch ?: [0-9]").is_match(text)
            || (shows_amd_gpu(text) && !shows_nvidia_gpu(text)))
}

fn shows_amd_gpu(text: &str) -> bool {
    let lines = regex!(concat!(
        r"amdhsa--gfx|HSA Agents|Name: gfx[0-9a-f]+[ \n](?:Uuid|Marketing)|ROCk module|ROCm System Management",
        r"|AMD-SMI|MARKET_NAME|GFX Version|gcnArchName|AMDGPU version|ROCm devices|device ROCm[0-9]",
        r"|library=(?:rocm|ROCm)|(?:gpu_type|gfx_target)=gfx|\+rocm[0-9]|Device [0-9]+: (?:AMD|Radeon)",
    ));
    lines.is_match(text)
}

fn shows_nvidia_gpu(text: &str) -> bool {
    let lines = regex!(concat!(
        r"GeForce|Tesla|Quadro|NVIDIA (?:RTX|[A-Z]+[0-9])|NVIDIA-SMI [0-9]",
        r"|library=(?:cuda|CUDA)|library init failure",
    ));
    lines.is_match(text)
}
