use std::path::Path;

use proptest::prelude::*;

use super::*;

/// The files among `files` that the note at `path` refers to.
fn resolved<'a>(path: &str, text: &str, files: &[&'a str]) -> Vec<&'a str> {
    let (resolver, index) = (Resolver::new(Path::new("/home/me/notes")), files.iter().copied().collect());
    let references = find(path, text.as_bytes());
    let mut found: Vec<_> = references.iter().flat_map(|one| resolver.resolve(path, one, &index)).collect();
    found.sort_unstable();
    found.dedup();
    found
}

#[test]
fn every_way_to_name_a_file_is_found() {
    let cases = [
        ("![](a.png)", "d/a.png"),
        ("[text](../img/a.PDF 'title')", "img/a.PDF"),
        ("[![](a.png \"title\")](https://example.com)", "d/a.png"),
        ("![alt][id]\n\n[ID]: <my a.png> (title)", "d/my a.png"),
        ("![id]\n\n> [id]:\n> a.png", "d/a.png"),
        ("![](my%20a.png)", "d/my a.png"),
        ("![](my%20a.png)", "d/my%20a.png"),
        ("![](100%.png)", "d/100%.png"),
        ("![](a%23b.png?raw=true)", "d/a#b.png"),
        ("![](a#1.png)", "d/a#1.png"),
        ("[p](a.pdf#page=3)", "d/a.pdf"),
        ("![](a\\(1\\).png)", "d/a(1).png"),
        ("![](a&amp;b.png)", "d/a&b.png"),
        ("![](Screenshot (1).png)", "d/Screenshot (1).png"),
        ("![](my a.png \"title\")", "d/my a.png"),
        ("![](a.png =300x)", "d/a.png"),
        ("![](img\\a.png)", "d/img/a.png"),
        ("![](/img/a.png)", "img/a.png"),
        ("![](./x/..//a.png)", "d/a.png"),
        ("![](../../notes/a.png)", "a.png"),
        ("![](/home/me/notes/img/a.png)", "img/a.png"),
        ("![](file:///home/me/notes/my%20a.png)", "my a.png"),
        ("![](.assets/a.png)", "d/.assets/a.png"),
        ("x[^1]\n\n[^1]: ![](a.png)", "d/a.png"),
        ("text\n\n---\n![](a.png)\n---\n", "d/a.png"),
        ("![[a.png]]", "far/away/a.png"),
        ("![](a.png)", "far/away/a.png"),
        ("![[away/a.png|300x200]]", "far/away/a.png"),
        ("[[ a.pdf#page=3 | the scan]]", "a.pdf"),
        ("| a |\n|---|\n| ![[a.png\\|100]] |", "a.png"),
        ("> [!note]\n> - ![[a_b_*c*.png]]", "a_b_*c*.png"),
        ("<div>\n![[a.png]]\n</div>", "a.png"),
        ("```ad-note\n![[a.png]]\n```", "a.png"),
        ("`code` ![[a.png]] <!-- x --> `code`", "a.png"),
        ("![[Board.canvas]]", "Board.canvas"),
        ("---\ncover: \"[[a.png]]\"\n---\n", "img/a.png"),
        ("---\r\nfiles:\r\n  - img/my a.pdf # why\r\n---\r\n", "img/my a.pdf"),
        ("---\nbad: [\nbanner: ![[a.png]]\n---\n", "a.png"),
        ("- ![a](../assets/a_1.png){:height 10, :width 20}", "assets/a_1.png"),
        ("- ![a](../../../assets/a.png)", "assets/a.png"),
        ("## Heading\n\t- ![a](../assets/a.png)", "assets/a.png"),
        ("- {{video ../assets/a.mp4}}", "assets/a.mp4"),
        ("file-path:: ../assets/a.pdf\r\n", "assets/a.pdf"),
        ("[[../assets/a.pdf][label]]", "assets/a.pdf"),
        ("<IMG alt='a > b'\n  SRC = \"a&amp;b.png\">", "d/a&b.png"),
        ("<img src=a.png/>", "d/a.png"),
        ("see <a href='my%20a.docx'>this</a>", "d/my a.docx"),
        ("<source srcset=\"b.png 1x, a.webp 2x\">", "d/a.webp"),
        ("<video poster=\"a.jpg\"></video>", "d/a.jpg"),
        ("<object data=\"a.svg\"></object>", "d/a.svg"),
        ("![[写真 1.png]]", "添付/写真 1.png"),
        ("![](%D1%84%D0%BE%D1%82%D0%BE.jpg)", "d/ФОТО.JPG"),
        ("![[cafe\u{301}.png]]", "caf\u{e9}.png"),
        ("![](cafe%CC%81.png)", "d/caf\u{e9}.png"),
        ("![](../IMG/صورة.png)", "img/صورة.png"),
    ];
    for (text, file) in cases {
        assert_eq!(resolved("d/note.md", text, &[file, "other.png"]), [file], "{text}");
    }
}

#[test]
fn what_only_looks_like_a_reference_is_none() {
    let texts = [
        "a.png",
        "`![](a.png)` and ``![[a.png]]``",
        "```\n![[a.png]] <img src=\"a.png\">\n```",
        "text\n\n    ![](a.png)",
        "<!-- ![](a.png)\n\n<img src=\"a.png\"> -->",
        "text <!-- ![[a.png]] -->",
        "\\[[a.png]] \\[x](a.png)",
        "[unused]: a.png",
        "![](https://example.com/a.png) ![](//example.com/a.png) ![[https://example.com/a.png]]",
        "![](\\\\\\\\host\\a.png) ![](data:image/png;a.png)",
        "<img alt=\"a.png\" title='src=a.png'> <script src=\"a.js\"></script>",
        "[key](id.pem) [[keys.json]] ![[Note]] ![[Note.md#a]] ![[Chapter 1.2]]",
    ];
    for text in texts {
        assert_eq!(find("note.md", text.as_bytes()), [], "{text}");
    }
    assert_eq!(find("note.md", b"![](%2F%2Fhost/a.png)")[0].spellings, ["%2F%2Fhost/a.png"]);
}

#[test]
fn of_several_files_with_one_name_the_nearest_is_meant() {
    let files = ["a.png", "d/a.png", "d/A.png", "d/img/b.png", "e/b.png", "e/xc/c.png"];
    assert_eq!(resolved("d/n.md", "![](a.png)", &files), ["d/a.png"]);
    assert_eq!(resolved("d/n.md", "![[a.png]]", &files), ["a.png", "d/a.png"]);
    assert_eq!(resolved("d/n.md", "![[b.png]]", &files), ["d/img/b.png"]);
    assert_eq!(resolved("n.md", "![[b.png]]", &files), ["e/b.png"]);
    assert!(resolved("n.md", "![](./b.png) ![](../a.png) ![[c/c.png]] ![](../notes2/a.png)", &files).is_empty());
}

#[test]
fn a_path_that_leaves_the_folder_is_outside() {
    let (resolver, references) = (Resolver::new(Path::new("/notes")), find("n.md", b"![](../../../a.png)"));
    assert_eq!(resolver.places("d/n.md", &references[0]), [Place::Outside("/a.png".into())]);
}

#[test]
fn a_canvas_refers_to_its_files_and_backgrounds_and_to_what_its_cards_do() {
    let canvas = r#"{"nodes": [{"file": "img/a#1.png"}, {"background": "b.jpg"}, {"text": "![[c.pdf]]"}, 7]}"#;
    let files = ["b.jpg", "img/a#1.png", "img/c.pdf"];
    assert_eq!(resolved("d/Board.CANVAS", canvas, &files), files);
    assert_eq!(find("a.canvas", b"{"), []);
}

#[test]
fn a_note_in_utf_16_is_read() {
    let bytes = Vec::from_iter("\u{feff}![](a.png)".encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(find("n.md", &bytes), find("n.md", b"![](a.png)"));
}

proptest! {
    #[test]
    fn no_text_leads_to_a_panic(text in r"(!|\[|\]|\(|\)|<|>|<!--|-->|`|\n|\t|---\n|\.\./|/|é|a\.png|<img src=|%|:|#| ){0,30}") {
        resolved("d/n.md", &text, &["a.png", "é/a.png"]);
    }
}
