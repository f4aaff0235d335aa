//! TensorFlow links no CUDA library. It opens them all when it lists GPUs, and lists none if one fails.

use super::nvidia;
use super::recipe::{Recipe, cuda};
use super::rocm;
use crate::loader::Load;
use crate::needs::python::import::{Import, Purpose, Step};

pub(super) const RECIPE: Recipe = Recipe {
    name: "tensorflow",
    module: "tensorflow",
    distributions: &[
        "tensorflow",
        "tensorflow-cpu",
        "tensorflow-gpu",
        "tensorflow-rocm",
        "tf-nightly",
        "tf-nightly-cpu",
    ],
    import,
    operation: "import tensorflow as tf
for gpu in tf.config.list_physical_devices('GPU'): tf.config.experimental.set_memory_growth(gpu, True)
tf.config.set_soft_device_placement(False)
with tf.device('/GPU:0'):
    x = tf.ones((8, 8))
    assert float(tf.reduce_sum(x @ x)) == 512
    x = tf.nn.conv2d(tf.ones((1, 8, 8, 1)), tf.ones((8, 8, 1, 1)), 1, 'VALID')
    assert round(float(tf.reduce_sum(x))) == 64",
    ..Recipe::PLAIN
};

/// XLA's `TryDlopenCUDALibraries`, each with the macro that has its soname's number.
const OPENED: [(&str, &str); 7] = [
    ("cudart", "CUDART"),
    ("cublas", "CUBLAS"),
    ("cublasLt", "CUBLAS"),
    ("cufft", "CUFFT"),
    ("cusolver", "CUSOLVER"),
    ("cusparse", "CUSPARSE"),
    ("cudnn", "CUDNN"),
];

fn with_cuda(import: &Import<'_>) -> String {
    import.distribution.public_release_as("tensorflow[and-cuda]")
}

fn import(import: &mut Import<'_>) -> Step {
    let build = import.source("tensorflow/python/platform/build_info.py")?;
    let is = |kind: &str| {
        ["', True", "': True"].iter().any(|form| build.contains(&format!("is_{kind}_build{form}")))
    };
    if is("rocm") {
        return rocm::unfollowed(import, Some("tensorflow/python/_pywrap_tensorflow_internal"));
    } else if !build.contains("is_cuda_build") {
        return Err(import.unknown("does not say in build_info.py which build it is"));
    } else if !is("cuda") {
        return import.cpu_only(&import.installation.replace(&[&import.distribution], &with_cuda(import)));
    }
    let header = import.source("tensorflow/include/third_party/gpus/cuda/cuda_config.h")?;
    let number = |name: &str| nvidia::defined(&header, &format!("TF_{name}_VERSION"));
    let lacks = |import: &Import<'_>, name: &str| {
        import.unknown(&format!("does not say which {name} it is built for"))
    };
    import.purpose = Purpose::Gpu(cuda(number("CUDA").ok_or_else(|| lacks(import, "CUDA"))?));
    import.wheel_for = |import, library| nvidia::wheel_for(import, library).map(|_| with_cuda(import));
    import.needs_modules(&[("numpy", "numpy"), ("absl", "absl-py")])?;
    import.fits_numpy_2(&[2, 18])?;
    let module = import.module("tensorflow/python/_pywrap_tensorflow_internal")?;
    let by = import.loaded("libtensorflow_framework.so").unwrap_or(module);
    for (library, name) in OPENED {
        let soname = format!("lib{library}.so.{}", number(name).ok_or_else(|| lacks(import, name))?);
        import.open(&Load { by, ..Load::new(soname) })?;
    }
    // XLA refuses an older cuDNN than it was built with, as it does for JAX.
    match (nvidia::cudnn(import)?, nvidia::stated_floor(&import.distribution, "nvidia-cudnn")) {
        (Some(file), Some(built)) => nvidia::demand_cudnn(import, file, &built),
        _ => Ok(()),
    }
}
