//! `rootrank._native`. Data crosses as JSON, so Python sees exactly what the command prints.
//! The signatures that users see are in `python/rootrank`.

#![cfg(feature = "extension")]

use pyo3::{create_exception, exceptions::PyException, pymodule};

create_exception!(rootrank, Error, PyException, "No analysis could be made.");
create_exception!(rootrank, NoInputError, Error, "None of the paths could be read.");

#[pymodule]
mod _native {
    use std::{num::NonZeroUsize, path::PathBuf};

    use pyo3::{exceptions::PyValueError, prelude::*};
    use rootrank_ascend_fd::sdk;
    use rootrank_facts::{Lang, Time};
    use rootrank_pipeline::Options;
    use serde_json::{Value, json};

    #[pymodule_export]
    use super::{Error, NoInputError};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Request {
        paths: Vec<PathBuf>,
        rules: Vec<PathBuf>,
        baseline: Vec<PathBuf>,
        lang: String,
        attempt: Option<NonZeroUsize>,
        since: Option<String>,
        until: Option<String>,
        threads: Option<u16>,
    }

    /// The report, and the problems of the site's rules.
    #[pyfunction]
    fn analyze(py: Python, request: Request) -> PyResult<(String, Vec<String>)> {
        let lang = Lang::ALL.iter().find(|lang| lang.name() == request.lang);
        let lang = *lang.ok_or_else(|| PyValueError::new_err("lang must be 'en' or 'zh'"))?;
        let (since, until) = (time(request.since)?, time(request.until)?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(PyValueError::new_err("since is later than until"));
        }
        if request.threads.is_some_and(|threads| !(1..=1024).contains(&threads)) {
            return Err(PyValueError::new_err("threads must be from 1 to 1024"));
        }
        py.detach(|| {
            let rules = rootrank_cli::site_rules(&request.rules)
                .map_err(|error| Error::new_err(format!("{error:#}")))?;
            let options = Options {
                // The shared pool does not survive a fork, as `multiprocessing` makes; a call's own does.
                threads: Some(request.threads.map_or(0, usize::from)),
                attempt: request.attempt.map(NonZeroUsize::get),
                since,
                until,
                baseline: request.baseline,
                ..Options::with(rules.catalog)
            };
            let verdict =
                rootrank_pipeline::analyze(&request.paths, &options).map_err(|error| match error {
                    rootrank_pipeline::Error::NoInput(_) => NoInputError::new_err(error.to_string()),
                    _ => Error::new_err(error.to_string()),
                })?;
            Ok((rootrank_report::json(&verdict, lang), rules.problems))
        })
    }

    fn time(text: Option<String>) -> PyResult<Option<Time>> {
        let parse = |text: String| match text.parse::<rootrank_pipeline::Moment>() {
            Ok(moment) => Ok(moment.clock),
            Err(error) => Err(PyValueError::new_err(format!("{text:?}: {error}"))),
        };
        text.map(parse).transpose()
    }

    /// Calls a function of the SDK with a JSON array of its arguments.
    #[pyfunction]
    fn ascend_fd(py: Python, function: &str, arguments: &[u8]) -> PyResult<String> {
        py.detach(|| {
            // The SDK reports a wrong input among its errors, and raises nothing.
            let arguments = serde_json::from_slice(arguments).unwrap_or(Value::Null);
            let result = match function {
                "parse_fault_type" => sdk::parse_fault_type(&arguments[0]),
                "parse_root_cluster" => sdk::parse_root_cluster(&arguments[0]),
                "diag_root_cluster" => sdk::diag_root_cluster(&arguments[0]),
                "parse_knowledge_graph" => sdk::parse_knowledge_graph(&arguments[0], arguments.get(1)),
                "diag_knowledge_graph" => sdk::diag_knowledge_graph(&arguments[0]),
                _ => return Err(PyValueError::new_err(format!("the SDK has no {function}"))),
            };
            Ok(json!(result).to_string())
        })
    }
}
