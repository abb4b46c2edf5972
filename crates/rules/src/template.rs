//! The pattern of a prefix: text, and fields in braces.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(Vec<u8>),
    Field(Field),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Field {
    Rank,
    LocalRank,
    /// Job-wide unless other facts show smaller groups.
    LikelyRank,
    Task,
    Pid,
    /// A pid printed with at least five places, which tells it from a source file's line.
    WidePid,
    /// The host of the process itself.
    Host,
    /// The same with its domain, which tells it from a word.
    FullHost,
    /// The host of a launcher and all its processes.
    Node,
    Container,
    /// It tells writers apart, and no more is known of it.
    Tag,
    Level,
    Number,
    Word,
    Time,
    /// Anything up to the text that follows.
    #[default]
    Any,
    /// Any number of spaces.
    Padding,
    /// One space, if there is one.
    Gap,
}

const FIELDS: [(&str, Field); 18] = [
    ("rank", Field::Rank),
    ("local_rank", Field::LocalRank),
    ("likely_rank", Field::LikelyRank),
    ("task", Field::Task),
    ("pid", Field::Pid),
    ("wide_pid", Field::WidePid),
    ("host", Field::Host),
    ("full_host", Field::FullHost),
    ("node", Field::Node),
    ("container", Field::Container),
    ("tag", Field::Tag),
    ("level", Field::Level),
    ("number", Field::Number),
    ("word", Field::Word),
    ("time", Field::Time),
    ("any", Field::Any),
    ("_", Field::Padding),
    ("?", Field::Gap),
];

/// `{{` is a brace.
pub fn parse(pattern: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut rest) = (Vec::new(), pattern);
    while !rest.is_empty() {
        let length = match rest.strip_prefix('{') {
            Some(inside) if !inside.starts_with('{') => {
                let (name, after) = inside.split_once('}').ok_or("a `{` is not closed")?;
                let field = FIELDS.iter().find(|field| field.0 == name).ok_or_else(|| {
                    format!("`{{{name}}}` is none of {}", FIELDS.map(|field| field.0).join(", "))
                })?;
                pieces.push(Piece::Field(field.1));
                rest = after;
                continue;
            }
            Some(inside) => {
                rest = inside;
                1
            }
            None => rest.find('{').unwrap_or(rest.len()),
        };
        let (text, after) = rest.split_at(length);
        match pieces.last_mut() {
            Some(Piece::Text(before)) => before.extend(text.bytes()),
            _ => pieces.push(Piece::Text(text.into())),
        }
        rest = after;
    }
    let is_text = |piece: Option<&Piece>| matches!(piece, Some(Piece::Text(_)));
    if (0..pieces.len()).any(|at| pieces[at] == Piece::Field(Field::Any) && !is_text(pieces.get(at + 1))) {
        return Err("`{any}` needs text after it".into());
    }
    if !pieces.iter().any(|piece| is_text(Some(piece))) {
        return Err("a prefix needs some text, such as the space at its end".into());
    }
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_fields_alternate_and_mistakes_are_named() {
        let text = |text: &str| Piece::Text(text.into());
        assert_eq!(parse("{{r{rank}} ").unwrap(), [text("{r"), Piece::Field(Field::Rank), text("} ")]);
        assert!(parse("[{rnak}] ").unwrap_err().contains("none of rank"));
        assert!(parse("{any}").is_err() && parse("{word}").is_err() && parse("[{rank").is_err());
    }
}
