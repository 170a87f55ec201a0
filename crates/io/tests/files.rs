//! Decoding, atomic writes, logs and TOML.

use std::fs;
use std::io::Write;

use ctxlab_io::{Appender, AtomicFile, decode, read_lines, read_text, write_atomic};

#[track_caller]
fn decodes(bytes: &[u8], text: &str, encoding: &str) {
    let decoded = decode(bytes).unwrap();
    assert_eq!((&*decoded.text, decoded.encoding), (text, encoding));
}

#[test]
fn text_is_decoded_and_binary_is_not() {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    };
    decodes("\u{FEFF}a\u{FFFD}\r\n".as_bytes(), "a\u{FFFD}\r\n", "UTF-8");
    decodes(&utf16("\u{FEFF}größe", u16::to_le_bytes), "größe", "UTF-16LE");
    decodes(&utf16("\u{FEFF}let x = 1;", u16::to_be_bytes), "let x = 1;", "UTF-16BE");
    assert_eq!(decode(&utf16("let x = 1;", u16::to_be_bytes)), None);
    for (text, encoding) in [
        ("# Le café est déjà prêt, et la crème coûte 2 €.\n", encoding_rs::WINDOWS_1252),
        ("// Größe der Datei prüfen\n", encoding_rs::WINDOWS_1252),
        ("// Прочитать файл настроек\n", encoding_rs::WINDOWS_1251),
        ("// 設定ファイルを読み込む\n", encoding_rs::SHIFT_JIS),
    ] {
        let text = "x = 1\n".repeat(5000) + text;
        decodes(&encoding.encode(&text).0, &text, encoding.name());
    }
    assert_eq!(decode(b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR"), None);
    assert_eq!(decode(b"\xF3\x01\x02\x9F\x03\x04"), None);
}

#[test]
fn reading_names_what_is_wrong() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a");
    assert!(read_text(&path, 9).unwrap_err().to_string().ends_with("hint: check the path"));
    fs::write(&path, "\u{FEFF}abc").unwrap();
    assert_eq!(read_text(&path, 6).unwrap(), "abc");
    assert!(read_text(&path, 5).unwrap_err().to_string().contains("limit of 5 bytes"));
    fs::write(&path, b"PK\x03\x04\0\0").unwrap();
    assert!(read_text(&path, 9).unwrap_err().to_string().contains("export it as CSV"));
}

#[test]
fn an_abandoned_draft_leaves_the_old_file_and_no_litter() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("new/a");
    write_atomic(&path, b"old").unwrap();
    AtomicFile::create(&path).unwrap().write_all(&vec![b'x'; 1 << 17]).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(dir.path().join("new")).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn replacing_keeps_a_symlink_and_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let dir = tempfile::tempdir().unwrap();
    let (real, link) = (dir.path().join("real"), dir.path().join("link"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    write_atomic(&link, b"new").unwrap();
    assert_eq!(fs::read(&real).unwrap(), b"new");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_log_cut_at_any_byte_keeps_its_whole_records_and_takes_more() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("log");
    let read = || -> Vec<String> {
        read_lines::<[String; 1]>(&path).unwrap().flat_map(|line| line.unwrap().1).collect()
    };
    let wide = "é".repeat(9000);
    let log = format!("[\"a\"]\n[\"{wide}\"]\n");
    for cut in (0..12).chain([8198, 8199, 17_001]).chain(log.len() - 3..=log.len()) {
        fs::write(&path, &log.as_bytes()[..cut]).unwrap();
        let whole = usize::from(cut >= 5) + usize::from(cut >= log.len() - 1);
        let mut expected = ["a", &wide][..whole].to_vec();
        assert_eq!(read(), expected, "{cut}");
        Appender::open(&path).unwrap().append(&["z"]).unwrap();
        expected.push("z");
        assert_eq!(read(), expected, "{cut}");
    }
}

#[test]
fn damage_inside_a_log_is_an_error_with_its_line() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("log");
    fs::write(&path, "[1]\n\n[2\n[3]\n").unwrap();
    let lines: Vec<_> = read_lines::<[u8; 1]>(&path).unwrap().collect();
    assert!(lines[1].as_ref().unwrap_err().to_string().contains("log:3: cannot read"));
    assert_eq!(*lines[2].as_ref().unwrap(), (4, [3]));
}

#[test]
fn a_long_log_keeps_its_order_and_can_be_read_in_part() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("log");
    let mut lines: Vec<_> = (1..=3000).map(|n| format!("[{n}]{:1000}\n", "")).collect();
    fs::write(&path, lines.concat()).unwrap();
    let read = || read_lines::<[usize; 1]>(&path).unwrap();
    assert!(read().map(Result::unwrap).eq((1..=3000).map(|n| (n, [n]))));

    lines[5] = "damaged\n".into();
    fs::write(&path, lines.concat()).unwrap();
    let picked: Vec<_> = read().only([2999, 7, 5000]).map(Result::unwrap).collect();
    assert_eq!(picked, [(7, [7]), (2999, [2999])]);
    assert_eq!(read().only([]).count(), 0);
}

#[cfg(unix)]
#[test]
fn a_scratch_folder_runs_its_own_programs_and_is_removed() {
    let scratch = ctxlab_io::Scratch::new().unwrap();
    let path = scratch.path().to_owned();
    std::os::unix::fs::symlink("/bin/sh", path.join("sh")).unwrap();
    let said = scratch.command("./sh").args(["-c", "echo $PWD/a $PWD"]).output().unwrap().stdout;
    assert_eq!(scratch.relative(str::from_utf8(&said).unwrap()), "a .\n");
    assert!(scratch.command("git").get_envs().any(|set| set == ("GIT_DIR".as_ref(), None)));
    drop(scratch);
    assert!(!path.exists());
}

#[cfg(unix)]
#[test]
fn a_second_writer_is_refused_until_the_first_is_done() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("log");
    let first = Appender::open(&path).unwrap();
    assert!(Appender::open(&path).unwrap_err().to_string().contains("another run"));
    drop(first);
    Appender::open(&path).unwrap();
}

#[cfg(feature = "toml")]
#[test]
fn a_misspelt_key_gets_its_line_and_the_nearest_key() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Spec {
        budget: u32,
    }
    let parse = |text| ctxlab_io::from_toml::<Spec>("a.toml", text).map_err(|e| e.to_string());
    assert_eq!(parse("\u{FEFF}# é\rbudget = 1\r"), Ok(Spec { budget: 1 }));
    let message = "a.toml:2: unknown key `bugdet`\nhint: did you mean `budget`?";
    assert_eq!(parse("\r\nbugdet = 1").unwrap_err(), message);
    assert!(parse("budget = “1”").unwrap_err().contains("curly quotes"));
}
