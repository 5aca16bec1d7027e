//! When a schedule runs.
//!
//! Runs are tied to the clock, since schedulers make up for a missed time of day, while a timer that counts an
//! interval stands still during sleep. Where an interval does not fit the hour, the day or the month, the last
//! gap is shorter.

use std::fmt;

use jiff::civil::{DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use memsync_engine::text::count;
use memsync_engine::time::parse_duration;
use memsync_providers::{Error, Result};
use serde::{Deserialize, Serialize};

const HOUR: u16 = 60;
const DAY: u16 = 24 * HOUR;
const WEEK: u16 = 7 * DAY;
/// Most computers are on then, and no change of the clocks skips it.
const USUAL_TIME: Time = Time::constant(12, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u16, Option<Time>)", into = "(u16, Option<Time>)")]
pub struct Timing {
    /// The longest gap between two runs. From a day on, it is whole days.
    minutes: u16,
    /// Set if the runs are a day or more apart.
    at: Option<Time>,
}

/// A recurring time, as in a line of a crontab. `None` is every hour, or every minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub day: Day,
    pub hour: Option<i8>,
    pub minute: Option<i8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Day {
    Every,
    Monday,
    OfMonth(i8),
}

/// Reads `hourly`, `daily`, `weekly`, or a length of time.
pub fn parse_interval(text: &str) -> Result<SignedDuration, String> {
    match text.trim().to_lowercase().as_str() {
        "hourly" | "hour" => Ok(SignedDuration::from_hours(1)),
        "daily" | "day" => Ok(SignedDuration::from_hours(24)),
        "weekly" | "week" => Ok(SignedDuration::from_hours(7 * 24)),
        _ => parse_duration(text).map_err(|_| "write hourly, daily, weekly, or a length of time like 30m or 6h".into()),
    }
}

/// Reads `21:30`, `9:30pm` and `9pm`.
pub fn parse_time_of_day(text: &str) -> Result<Time, String> {
    let text = text.replace(' ', "").to_uppercase();
    let (clock, half) = text.split_at(text.find(['A', 'P']).unwrap_or(text.len()));
    let text = if clock.contains(':') { text.clone() } else { format!("{clock}:00{half}") };
    let is_on_the_dial = clock.split(':').next().and_then(|hour| hour.parse().ok()).is_some_and(|hour: u8| hour <= 12);
    let format = if !half.is_empty() && is_on_the_dial { "%I:%M%p" } else { "%H:%M" };
    Time::strptime(format, text).map_err(|_| "write a time of day like 21:30 or 9pm".into())
}

impl Timing {
    /// With no interval it is daily if there is a time of day, and else hourly.
    pub fn new(every: Option<SignedDuration>, at: Option<Time>) -> Result<Timing> {
        let usual = SignedDuration::from_hours(if at.is_some() { 24 } else { 1 });
        let minutes = u16::try_from(every.unwrap_or(usual).as_mins())
            .ok()
            .filter(|minutes| (1..=31 * DAY).contains(minutes))
            .ok_or_else(|| Error::usage("the time between two runs must be from 1m to 31d"))?;
        if minutes >= DAY {
            return Ok(Timing { minutes: minutes / DAY * DAY, at: Some(at.unwrap_or(USUAL_TIME)) });
        }
        if at.is_some() {
            return Err(Error::usage("a time of day goes only with runs that are a day or more apart"));
        }
        Ok(Timing { minutes, at })
    }

    /// The interval, as it is typed.
    pub(super) fn every(self) -> String {
        match self.minutes {
            HOUR => "hourly".into(),
            DAY => "daily".into(),
            WEEK => "weekly".into(),
            minutes if minutes > DAY => format!("{}d", minutes / DAY),
            minutes if minutes.is_multiple_of(HOUR) => format!("{}h", minutes / HOUR),
            minutes => format!("{minutes}m"),
        }
    }

    /// The time of day, as it is typed.
    pub(super) fn at(self) -> Option<String> {
        self.at.map(|time| time.strftime("%H:%M").to_string())
    }

    /// In order, and never more than 30.
    pub(super) fn slots(self) -> Vec<Slot> {
        let step = usize::from(self.minutes);
        let Some(at) = self.at else {
            let slot = |hour, minute| Slot { day: Day::Every, hour, minute };
            return match self.minutes {
                1 => vec![slot(None, None)],
                ..=HOUR => (0..60).step_by(step).map(|minute| slot(None, Some(minute))).collect(),
                _ => {
                    let minutes_of_a_day = (0..24).flat_map(|hour| (0..60).map(move |minute| (hour, minute)));
                    minutes_of_a_day.step_by(step).map(|(hour, minute)| slot(Some(hour), Some(minute))).collect()
                }
            };
        };
        let slot = |day| Slot { day, hour: Some(at.hour()), minute: Some(at.minute()) };
        match self.minutes {
            DAY => vec![slot(Day::Every)],
            WEEK => vec![slot(Day::Monday)],
            _ => (1..=31).step_by(step / usize::from(DAY)).map(|day| slot(Day::OfMonth(day))).collect(),
        }
    }

    /// The first run that is due after `time`, by the user's clock.
    pub fn next_after(self, time: Timestamp) -> Option<Timestamp> {
        let zone = TimeZone::system();
        zone.to_timestamp(self.next_on_the_clock(zone.to_datetime(time))?).ok()
    }

    fn next_on_the_clock(self, after: DateTime) -> Option<DateTime> {
        let first_in = |slot: Slot| {
            let mut dates =
                std::iter::successors(Some(after.date()), |date| date.tomorrow().ok()).filter(|date| match slot.day {
                    Day::Every => true,
                    Day::Monday => date.weekday() == Weekday::Monday,
                    Day::OfMonth(day) => date.day() == day,
                });
            dates.find_map(|date| slot.times().map(|time| date.to_datetime(time)).find(|time| *time > after))
        };
        self.slots().into_iter().filter_map(first_in).min()
    }
}

impl Slot {
    /// The times of one day, in order.
    fn times(self) -> impl Iterator<Item = Time> {
        let range = |fixed: Option<i8>, last| fixed.map_or(0..=last, |fixed| fixed..=fixed);
        range(self.hour, 23)
            .flat_map(move |hour| range(self.minute, 59).map(move |minute| Time::constant(hour, minute, 0, 0)))
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let minutes = self.minutes;
        match (minutes, self.at()) {
            (DAY, Some(at)) => write!(f, "every day at {at}"),
            (WEEK, Some(at)) => write!(f, "every Monday at {at}"),
            (_, Some(at)) => write!(f, "every {} days at {at}, from the 1st of each month", minutes / DAY),
            (1, None) => write!(f, "every minute"),
            (HOUR, None) => write!(f, "every hour"),
            _ if minutes.is_multiple_of(HOUR) => write!(f, "every {}", count((minutes / HOUR).into(), "hour")),
            _ => write!(f, "every {minutes} minutes"),
        }
    }
}

impl TryFrom<(u16, Option<Time>)> for Timing {
    type Error = Error;

    fn try_from((minutes, at): (u16, Option<Time>)) -> Result<Timing> {
        Timing::new(Some(SignedDuration::from_mins(minutes.into())), at)
    }
}

impl From<Timing> for (u16, Option<Time>) {
    fn from(timing: Timing) -> (u16, Option<Time>) {
        (timing.minutes, timing.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(every: &str, at: Option<&str>) -> Result<Timing> {
        Timing::new(Some(parse_interval(every).unwrap()), at.map(|at| parse_time_of_day(at).unwrap()))
    }

    #[test]
    fn a_time_of_day_is_read_from_either_kind_of_clock() {
        for (typed, meant) in [("21:30", "21:30"), ("3", "03:00"), ("9pm", "21:00"), ("12:05 AM", "00:05")] {
            assert_eq!(timing("daily", Some(typed)).unwrap().at().unwrap(), meant);
        }
        for typed in ["", "24:00", "9:60", "13am", "pm", "noonish", "9é"] {
            assert!(parse_time_of_day(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn what_cannot_be_scheduled_is_refused() {
        for (every, at) in [("59s", None), ("32d", None), ("999w", None), ("6h", Some("9:00"))] {
            assert!(timing(every, at).is_err(), "{every}");
        }
    }

    #[test]
    fn the_next_run_is_by_the_clock() {
        let saturday = "2027-01-30T12:00".parse().unwrap();
        for (every, at, next) in [
            ("1m", None, "2027-01-30T12:01"),
            ("hourly", None, "2027-01-30T13:00"),
            ("5h", None, "2027-01-30T15:00"),
            ("1d", None, "2027-01-31T12:00"),
            ("daily", Some("21:30"), "2027-01-30T21:30"),
            ("weekly", Some("8am"), "2027-02-01T08:00"),
            ("14d", None, "2027-02-01T12:00"),
        ] {
            assert_eq!(timing(every, at).unwrap().next_on_the_clock(saturday), next.parse().ok(), "{every}");
        }
    }

    #[test]
    fn no_gap_is_longer_than_asked_for() {
        for every in ["90s", "2m", "7m", "45m", "61m", "90m", "7h", "23h", "36h", "2d", "7d", "10d", "30d", "31d"] {
            let (asked, planned) = (parse_interval(every).unwrap(), timing(every, None).unwrap());
            assert!(planned.slots().len() <= 30);
            assert_eq!(timing(&planned.every(), planned.at().as_deref()).unwrap(), planned);
            let mut last: DateTime = "2027-01-27T12:00".parse().unwrap();
            for _ in 0..40 {
                let next = planned.next_on_the_clock(last).unwrap();
                assert!(next > last && next.duration_since(last) <= asked, "{every} after {last}");
                last = next;
            }
        }
    }
}
