//! Tests of reports that are cut, wrapped or interrupted.

use serde_json::json;

use crate::common::pasted::*;

const CSV: &str = "index, name, memory.total [MiB]\n0, NVIDIA L4, 23034 MiB\n";
const T4: &str = "1, Tesla T4, 15360 MiB\n";
const WARNING: &str = "WARNING: infoROM is corrupted at gpu 0000:17:00.0\n";

#[test]
fn csv_is_read_past_a_line_that_is_no_row() {
    for line in [WARNING, "and the second card, which is slow:\n", "# later\n", "it said \"wait\n"] {
        judge_text(EVERY_20_GIB, &format!("{CSV}{line}{T4}")).exits(1);
        judge_text(EVERY_10_GIB, &format!("{CSV}{line}{T4}")).exits(3);
    }
}

#[test]
fn a_csv_row_that_cannot_be_read_leaves_the_list_incomplete() {
    judge_text(EVERY_20_GIB, &format!("{CSV}$ gpus\n{T4}")).exits(3);
    for row in
        ["1, ERR!, ERR!\n", "1, Tesla T4,\n", "1, Tesla\nT4, 15360 MiB\n", "1, [Unknown Error]\n", "ERR!\n"]
    {
        judge_text(EVERY_20_GIB, &format!("{CSV}{row}")).exits(3);
    }
    judge_text(EVERY_20_GIB, &format!("{CSV}1, NVIDIA GeForce RTX 4060 Laptop GPU,\n8188 MiB\n")).exits(1);
}

#[test]
fn a_marked_cut_leaves_any_list_incomplete() {
    let list = "GPU 0: NVIDIA L4 (UUID: GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa)\n";
    let table = pasted("smi-table.txt");
    for mark in
        ["...", "…", "[...]", "<snip>", "(7 more GPUs)", "etc.", "-- output truncated --", "| ... | ... |"]
    {
        let mark = format!("{mark}\n");
        let elided = format!(
            "{}{mark}{}",
            &table[..table.find("|   1 ").unwrap()],
            &table[table.find("| Proc").unwrap()..]
        );
        for text in [format!("{CSV}{mark}"), format!("{list}{mark}"), elided] {
            judge_text("[cuda]\nevery = true", &text).exits(3).says("cut or interrupted");
        }
    }
    let platforms = "Platform #0: rusticl\n `-- Device #0: Mali-G52\n[...]\n";
    judge_text("[opencl]\nevery = true", platforms).exits(3);
}

#[test]
fn what_surrounds_a_whole_report_is_no_cut() {
    let table = pasted("smi-table.txt");
    for report in [format!("{CSV}{T4}"), table, pasted("device-query.txt"), pasted("h100/smi-q.txt")] {
        for tail in
            ["\nWell... it still fails, and I do not know why.\n", WARNING, "$ python train.py\n...\n"]
        {
            judge_text(EVERY_10_GIB, &format!("So far...\n[...]\n```\n{report}```\n{tail}")).exits(0);
        }
    }
    let newer = pasted("h100/smi-q.txt")
        .replace("    MIG Mode", "    Warp Drive\n        State : Engaged\n    MIG Mode");
    judge_text(EVERY_20_GIB, &newer).exits(0);
    let warned = pasted("h100/smi-q.txt").replace("    MIG Mode", &format!("{WARNING}    MIG Mode"));
    judge_text(EVERY_20_GIB, &warned).exits(0);
}

#[test]
fn no_device_gets_the_facts_that_follow_a_cut() {
    let clinfo = pasted("clinfo-two-devices.txt");
    let (first, second) = clinfo.split_at(clinfo.find("gfx1036").unwrap());
    let second = second.replace("536870912 (512MiB)", "68719476736 (64GiB)");
    for mark in ["[...]\n  ", "nothing of note here\n  ", "<snip> "] {
        let text = format!(
            "{}{mark}{}",
            &first[..first.find("Global memory size").unwrap()],
            &second[second.find("Global").unwrap()..]
        );
        judge_text("[opencl.device]\nmemory = '>= 32 GiB'", &text).exits(3);
    }

    // The next figure called `Total` is that of the BAR1 window, which is larger.
    for mark in ["...\n", "nothing of note here\n"] {
        let query =
            cut(&pasted("h100/smi-q.txt").replace("BAR1 Memory Usage", "BAR1"), "Total  ", "Total  ", mark);
        judge_text("[cuda.device]\nmemory = '>= 100 GiB'", &query).exits(3);
    }
}

#[test]
fn reading_goes_on_at_the_next_device() {
    let text = cut(&pasted("device-query.txt"), "Total amount", "Device 1:", "[...]\n");
    let platform = &machines_in(&text)[0]["backends"]["cuda"]["platforms"][0];
    let memory = |device: usize| platform["devices"][device]["facts"]["memory"].is_u64();
    assert_eq!((memory(0), memory(1), &platform["complete"]), (false, true, &json!(false)));

    let xml = pasted("h100/smi-q.xml");
    let gpu = &xml[xml.find("<gpu id").unwrap()..];
    let text = format!("{}<snip>\n{gpu}", &xml[..xml.find("<gpu id").unwrap()]);
    judge_text("[cuda.device]\nmemory = '>= 70 GiB'", &text).exits(0);
    judge_text(EVERY_20_GIB, &text).exits(3);
}

#[test]
fn a_wrap_rounds_no_memory_up() {
    let rounded = "[cuda.device]\nmemory = '>= 24241 MiB'";
    for wrapped in
        ["MBytes \n(25418268672 bytes)", "MBytes (25418\n268672 bytes)", "MBytes (25418268672\nbytes)"]
    {
        judge_text(rounded, &pasted("device-query.txt").replace("MBytes (25418268672 bytes)", wrapped))
            .exits(1);
    }
    judge_text(rounded, &pasted("device-query.txt").replace(" (25418268672 bytes)", "")).exits(3);
}

#[test]
fn a_wrapped_table_loses_no_gpu_in_silence() {
    let table = pasted("smi-table.txt");
    judge_text(EVERY_10_GIB, &table.replace(" Off | 0000", " Off |\n0000")).exits(0);
    let noted = cut(&table, "|   1 ", "+---", "| much the same |\n");
    judge_text(EVERY_10_GIB, &noted).exits(3);
    judge_text(EVERY_10_GIB, &table.replace("RTX 6000 Ada", "RTX 6000\nAda")).exits(3);
    let mig = pasted("smi-table-mig.txt").replace("Enabled", "Ena\nbled");
    judge_text("[cuda.device]\nmemory = '>= 30 GiB'", &mig).exits(1);
}

#[test]
fn a_wrapped_list_keeps_its_instances() {
    let list = pasted("smi-list-mig.txt");
    for wrapped in
        [list.replace(')', "\n)"), list.replace("UUID: ", "UUID:\n"), list.replace(" (UUID", "\n(UUID")]
    {
        assert_eq!(machines_in(&wrapped), machines_in(&list), "{wrapped}");
    }
}

#[test]
fn clinfo_without_its_head_lists_no_device_twice() {
    let closing = "  clCreateContextFromType(NULL, CL_DEVICE_TYPE_GPU)  Success (1)\n    Platform Name  \
        Apple\n    Device Name  Apple M2\n";
    judge_text("[opencl]\nmin_count = 2", &closing.repeat(3)).exits(3);
    let listing = "CL_DEVICE_NAME: Quadro P600\nCL_DEVICE_GLOBAL_MEM_SIZE: 1991 MByte\n";
    judge_text("[opencl]\nmin_count = 2", &listing.repeat(2)).exits(3);
}

#[test]
fn a_cut_that_ends_in_clinfos_closing_tests_lists_no_gpu_twice() {
    let text = "Number of platforms 2\n  Platform Name First\n  Platform Version OpenCL 2.0\n\n  \
                Platform Name Second\n  Platform Version OpenCL 2.0\n\n  Platform Name First\n\
                Number of devices 1\n  Device Name gfx900\n  Device Vendor AMD\n  Device Vendor ID 0x1002\n\
                [...]\n    Device Name gfx900\n\nICD loader properties\n  ICD loader Name OpenCL ICD Loader\n";
    judge_text("opencl.min_count = 2", text).exits(3);
}

#[test]
fn clinfos_other_platform_is_no_cut_mark() {
    let text =
        "Number of platforms 0\n\nNULL platform behavior\n  clCreateContext(NULL, ...) [other]  Success\n";
    judge_text("[opencl]", text).exits(1).never_says("is cut");
}

#[test]
fn dots_apart_from_a_label_are_a_cut_and_not_its_padding() {
    for mark in [" . . . ", " ... "] {
        let text = cut(&pasted("h100/smi-q.txt"), "Brand", ": ", mark);
        judge_text(EVERY_10_GIB, &text).exits(3).says("cut or interrupted");
    }
}

#[test]
fn a_wrapped_complaint_of_the_loader_still_counts() {
    let wrapped =
        "app: error while loading shared libraries: \nlibfoo.so.0: cannot open shared object file\n";
    judge_text(EVERY_10_GIB, &format!("{wrapped}{CSV}")).exits(1).says("library-missing");
}
