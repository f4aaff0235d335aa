//! Installs drivers in a sandbox: mocks built from `fixtures/mocks/`, whose comments list their settings, and
//! Debian's real ones.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::{Sandbox, fixture};

/// Compiles a mock once for each version of the sources and set of flags.
fn build(source: &str, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    for file in [source, "settings.h", "gpus.h"] {
        (fs::read(fixture(&format!("mocks/{file}"))).unwrap(), flags).hash(&mut hasher);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let library = folder.join(format!("mock-{}-{:x}.so", source.trim_end_matches(".c"), hasher.finish()));
    if !library.exists() {
        // Tests run side by side, so the file has to appear whole.
        let draft = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-fvisibility=hidden", "-w", "-o"]).arg(&draft).args(flags);
        assert!(compiler.arg(fixture(&format!("mocks/{source}"))).status().unwrap().success());
        draft.persist(&library).unwrap();
    }
    library
}

/// Waits until `holds` does, and says whether it did. It gives up after 20 s, which is less than a mock hangs for.
fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..2000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        holds()
    })
}

/// Gives the compiler's flag that builds these settings into a mock.
fn settings_flag(settings: &str) -> String {
    format!("-DSETTINGS={settings:?}")
}

impl Sandbox {
    /// Copies a mock to `file`, and makes `lib/NAME` a link to it.
    pub fn install(self, source: &str, flags: &[&str], file: &str, name: &str) -> Self {
        self.write(file, fs::read(build(source, flags)).unwrap());
        fs::remove_file(self.path(&format!("lib/{name}"))).unwrap();
        symlink(self.path(file), self.path(&format!("lib/{name}"))).unwrap();
        self
    }

    /// Installs the CUDA and NVML mocks, which have one H100 unless `MOCK_GPUS` is set.
    pub fn with_cuda(self) -> Self {
        self.install("cuda.c", &[], "lib/libcuda.so.580.65.06", "libcuda.so.1").install(
            "nvml.c",
            &[],
            "lib/libnvidia-ml.so.580.65.06",
            "libnvidia-ml.so.1",
        )
    }

    /// Installs the CUDA and NVML mocks with these GPUs, such as `cc=90;cc=75,mib=16000`.
    pub fn with_gpus(self, gpus: &str) -> Self {
        self.with_cuda().env("MOCK_GPUS", gpus)
    }

    /// Installs the mock of HIP 5, 6 or 7, which has one RX 7900 XTX unless `MOCK_AMD_GPUS` is set.
    pub fn with_hip(self, major: u32, flags: &[&str]) -> Self {
        let (version, name) = (format!("-DHIP={major}"), format!("libamdhip64.so.{major}"));
        let (flags, file) = ([&[version.as_str()], flags].concat(), format!("lib/{name}.3.42134"));
        self.install("hip.c", &flags, &file, &name).install("hip.c", &flags, &file, "libhsa-runtime64.so.1")
    }

    /// Installs one mock as both OpenCL's loader and its driver, for tests that need nothing installed.
    pub fn with_opencl(self, settings: &str) -> Self {
        self.install(
            "opencl.c",
            &["-DLOADER", &settings_flag(settings)],
            "sdk/libOpenCL.so",
            "libOpenCL.so.1",
        )
    }

    /// Uncovers the system's OpenCL loader, which finds only the drivers that a test registers.
    pub fn with_loader(self) -> Self {
        let _ = fs::remove_file(self.path("lib/libOpenCL.so.1"));
        self
    }

    /// Registers an OpenCL driver with the system's loader.
    pub fn with_icd(self, name: &str, library: &str) -> Self {
        self.write(&format!("vendors/{name}.icd"), format!("{library}\n"));
        self.with_loader()
    }

    /// Registers a mock OpenCL driver with the system's loader.
    pub fn with_mock_icd(self, name: &str, settings: &str) -> Self {
        let file = format!("lib/lib{name}.so");
        self.write(&file, fs::read(build("opencl.c", &[&settings_flag(settings)])).unwrap());
        let library = self.path(&file);
        self.with_icd(name, library.to_str().unwrap())
    }

    /// Registers the OpenCL driver of a Debian package, such as `pocl` or `rusticl`.
    pub fn with_system_icd(self, name: &str) -> Self {
        let library = fs::read_to_string(format!("/etc/OpenCL/vendors/{name}.icd"))
            .expect("the driver is not installed");
        self.with_icd(name, library.trim())
    }

    pub fn with_pocl(self) -> Self {
        // Compiling a kernel takes a second without the cache.
        self.with_system_icd("pocl").env("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl"))
    }

    pub fn with_oclgrind(self) -> Self {
        let library = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
        assert!(Path::new(library).exists(), "Oclgrind is not installed");
        self.with_icd("oclgrind", library)
    }

    /// Installs one mock as both Vulkan's loader and its driver, for tests that need nothing installed.
    pub fn with_vulkan(self, settings: &str) -> Self {
        self.install(
            "vulkan.c",
            &["-DLOADER", &settings_flag(settings)],
            "sdk/libvulkan.so",
            "libvulkan.so.1",
        )
    }

    /// Uncovers the system's Vulkan loader, which finds only the drivers and layers that a test adds.
    pub fn with_vulkan_loader(self) -> Self {
        let _ = fs::remove_file(self.path("lib/libvulkan.so.1"));
        let share = self.path("share");
        self.env("XDG_DATA_DIRS", share)
    }

    /// Registers a Vulkan driver with the system's loader.
    pub fn with_vulkan_driver(self, name: &str, library: &str) -> Self {
        let manifest =
            json!({"file_format_version": "1.0.0", "ICD": {"library_path": library, "api_version": "1.3.0"}});
        self.write(&format!("share/vulkan/icd.d/{name}.json"), manifest.to_string());
        self.with_vulkan_loader()
    }

    /// Copies a Vulkan mock into the sandbox, and gives its path.
    fn vulkan_mock(&self, name: &str, settings: &str) -> String {
        let file = format!("lib/lib{name}.so");
        self.write(&file, fs::read(build("vulkan.c", &[&settings_flag(settings)])).unwrap());
        self.path(&file).display().to_string()
    }

    pub fn with_mock_vulkan_driver(self, name: &str, settings: &str) -> Self {
        let library = self.vulkan_mock(name, settings);
        self.with_vulkan_driver(name, &library)
    }

    /// Registers a mock as an implicit Vulkan layer, which `NO_MOCK_LAYER=1` turns off.
    pub fn with_mock_layer(self, settings: &str) -> Self {
        let layer = json!({
            "name": "VK_LAYER_MOCK_overlay", "type": "GLOBAL", "library_path": self.vulkan_mock("layer", settings),
            "api_version": "1.3.0", "implementation_version": "1", "description": "A mock",
            "disable_environment": {"NO_MOCK_LAYER": "1"},
        });
        let manifest = json!({"file_format_version": "1.0.0", "layer": layer});
        self.write("share/vulkan/implicit_layer.d/mock.json", manifest.to_string());
        self
    }

    pub fn with_lavapipe(self) -> Self {
        self.with_vulkan_driver("lvp", "libvulkan_lvp.so")
    }

    pub fn with_swiftshader(self) -> Self {
        self.with_vulkan_driver("swiftshader", "/usr/lib/chromium/libvk_swiftshader.so")
    }

    /// Makes opening any path that holds `part` fail with `errno`.
    pub fn denying(self, part: &str, errno: i32) -> Self {
        let library = build("deny.c", &["-fvisibility=default"]);
        self.env("LD_PRELOAD", library).env("MOCK_DENY_PATH", part).env("MOCK_DENY_ERRNO", errno.to_string())
    }

    /// Makes the sandbox's `root` stand in for the real PCI bus and NVIDIA's nodes in the probe too, not only in the
    /// evidence.
    pub fn with_staged_bus(self) -> Self {
        let root = self.path("root");
        self.env("LD_PRELOAD", build("bus.c", &["-fvisibility=default"])).env("MOCK_BUS_ROOT", root)
    }

    /// Makes the mocks record what is loaded, for [`Self::logged`].
    pub fn logging(self) -> Self {
        self.write("mock.log", "");
        let log = self.path("mock.log");
        self.env("MOCK_LOG", log)
    }

    /// Gives each event that the mocks logged, with the id of its process.
    pub fn logged(&self) -> Vec<(String, u32)> {
        let entry =
            |line: &str| line.split_once(' ').map(|(event, id)| (event.to_owned(), id.parse().unwrap()));
        self.read("mock.log").lines().filter_map(entry).collect()
    }

    #[track_caller]
    pub fn wait_for_log(&self, event: &str) {
        assert!(eventually(|| self.read("mock.log").contains(event)), "no mock logged {event}");
    }

    /// Asserts that every process that a mock ran in ends soon. A zombie counts as ended.
    #[track_caller]
    pub fn assert_no_process_is_left(&self) {
        let runs =
            |id: u32| fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        let ids: Vec<u32> = self.logged().into_iter().map(|(_, id)| id).collect();
        assert!(!ids.is_empty(), "no mock was loaded");
        assert!(eventually(|| !ids.iter().any(|id| runs(*id))), "still running: {:?}", self.logged());
    }
}
