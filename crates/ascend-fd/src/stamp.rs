//! Times as ascend-fd writes them. It compares them as strings.

use std::time::{SystemTime, UNIX_EPOCH};

use rootrank_facts::Time;

pub const NEVER_BEFORE: &str = "0000-01-01-00:00:00.000000";
pub const NEVER_AFTER: &str = "9999-12-31-23:59:59.999999";
pub const NO_EVENT_TIME: &str = "9999-12-31 23:59:59.999999";

/// As in `rc-parser.json`.
pub fn of_process(time: Time) -> String {
    time.civil().strftime("%Y-%m-%d-%H:%M:%S%.6f").to_string()
}

/// As in `kg-parser.json`, where the year 1900 stands for none.
pub fn of_event(time: Time) -> String {
    let format = if time.has_year() { "%Y-%m-%d %H:%M:%S%.6f" } else { "1900-%m-%d %H:%M:%S%.6f" };
    time.civil().strftime(format).to_string()
}

/// The time in UTC+8, and a random UUID.
pub fn job_id() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let time = Time::from_seconds(now.as_secs_f64()).plus(8.0 * 3600.0).civil().strftime("%Y%m%d%H%M%S%6f");
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{time}_{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
