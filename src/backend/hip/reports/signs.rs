//! Whether a text is about AMD's GPUs. Most are not, and need none of the patterns for lines compiled.

/// It has one of the words that every line of HIP's has.
pub(super) fn names_amd(text: &str) -> bool {
    regex!(r"ROC[mMk]|rocm|rocBLAS|rocblas|HIP|hip[A-Z]|amdhip|lib(?:hip|roc|rccl|amd_)|RCCL|HSA[_ ]|MARKET_NAME|AMD (?:GPU|driver)|hsa[ _-]|kfd|amdgpu|AMD-?SMI|gfx[0-9]|Radeon|Instinct|xnack|MIOpen|miopen|by GPU node|Tensile|PCI rejects")
        .is_match(text)
}

/// Programs that were ported to HIP kept CUDA's words. In this text such words are about HIP.
pub(super) fn uses_hip(text: &str) -> bool {
    let of_tools = || {
        regex!(
            r"amdhsa--gfx|HSA Agents|Name: gfx[0-9a-f]+[ \n](?:Uuid|Marketing)|ROCk module|ROCm System Management|AMD-SMI|MARKET_NAME|GFX Version|gcnArchName|AMDGPU version|ROCm devices|device ROCm[0-9]|library=(?:rocm|ROCm)|(?:gpu_type|gfx_target)=gfx|\+rocm[0-9]|Device [0-9]+: (?:AMD|Radeon)"
        )
    };
    let of_nvidia = || {
        regex!(
            r"GeForce|Tesla|Quadro|NVIDIA (?:RTX|[A-Z]+[0-9])|NVIDIA-SMI [0-9]|library=(?:cuda|CUDA)|library init failure"
        )
    };
    names_amd(text)
        && (regex!(r"ROCM used to build PyTorch ?: [0-9]").is_match(text)
            || (of_tools().is_match(text) && !of_nvidia().is_match(text)))
}
