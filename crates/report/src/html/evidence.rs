//! The lines that the verdict rests on, each among its neighbours.

use rootrank_facts::{Excerpt, Lang, Note, Quote, Verdict};

use super::markup::{join, log_text, prose};
use crate::{
    Style,
    page::place,
    say,
    words::{self, party, pick},
};

const QUOTES: usize = 40;
/// So many excerpts start unfolded.
const OPEN: usize = 2;

/// The quotes whose surroundings the page can show.
pub fn quotes(verdict: &Verdict) -> Vec<&Quote> {
    captioned(verdict, Lang::En).into_iter().map(|(_, quote)| quote).collect()
}

/// The weightiest first, each once, with what it is evidence of.
fn captioned(verdict: &Verdict, lang: Lang) -> Vec<(String, &Quote)> {
    let ranks = |set, count| words::ranks(set, count, Style { lang, ..Style::default() });
    let mut all: Vec<(String, &Quote)> = Vec::new();
    let mut add = |en, zh, subject: String, quotes| {
        let quotes: &[Quote] = quotes;
        for quote in quotes.iter().take(4) {
            if all.len() < QUOTES && all.iter().all(|known| known.1 != quote) {
                all.push((format!("{}{subject}", pick(lang, en, zh)), quote));
            }
        }
    };
    for root in verdict.roots.iter().take(3) {
        add("Points at ", "指向：", party(&root.who, lang), &root.evidence);
    }
    for cause in verdict.causes.iter().take(3) {
        add("Cause: ", "原因：", words::prose(&cause.title, lang), &cause.evidence);
    }
    for suspect in verdict.suspects.iter().take(3) {
        add("Suspect: ", "可疑：", party(&suspect.who, lang), &suspect.evidence);
    }
    for note in &verdict.notes {
        if let Note::LastProgress { quote, .. } = note {
            add("The last progress", "最后的进度", String::new(), std::slice::from_ref(quote));
        }
    }
    for victims in verdict.victims.iter().take(6) {
        add(
            "One of the victims: ",
            "受牵连者之一：",
            ranks(&victims.ranks, victims.count),
            victims.evidence.as_slice(),
        );
    }
    for class in verdict.stacks.iter().take(4) {
        add("Stack of ", "调用栈：", ranks(&class.ranks, class.count), std::slice::from_ref(&class.evidence));
    }
    for slowdown in verdict.slow.iter().take(4) {
        add("Measurement", "测量数据", String::new(), &slowdown.evidence);
    }
    all
}

pub fn all(verdict: &Verdict, excerpts: &[Excerpt], lang: Lang) -> String {
    let excerpt = |quote: &Quote| excerpts.iter().find(|excerpt| excerpt.surrounds(quote));
    let quotes = captioned(verdict, lang);
    let mut markup = join(quotes.iter().enumerate(), |(index, (caption, quote))| {
        let lines = match excerpt(quote) {
            Some(Excerpt { first, quoted, lines, .. }) => {
                join((*first..).zip(lines), |(number, text)| line(Some(number), text, number == *quoted))
            }
            None => line(quote.line, &quote.text, true),
        };
        format!(
            "<details class=\"excerpt\"{}><summary>{} <span class=\"place\">{}</span></summary>\
             <div class=\"lines\">{lines}</div></details>",
            if index < OPEN { " open" } else { "" },
            prose(caption),
            log_text(&place(quote)),
        )
    });
    if quotes.iter().any(|(_, quote)| quote.line.is_some() && excerpt(quote).is_none()) {
        let why = say!(
            lang,
            "A line stands alone where it came from a digest or a pipe, or its file has changed since.",
            "来自摘要或管道的行，以及文件已变动的行，不显示上下文。"
        );
        markup += &format!("<p class=\"aside\">{why}</p>");
    }
    markup
}

fn line(number: Option<u64>, text: &str, is_quoted: bool) -> String {
    let (number, text) = (number.map(|number| number.to_string()).unwrap_or_default(), log_text(text));
    format!(
        "<div{}><i>{number}</i><samp>{text}</samp></div>",
        if is_quoted { " class=\"quoted\"" } else { "" }
    )
}
