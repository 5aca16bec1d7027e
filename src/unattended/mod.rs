//! What lets memsync run by itself: watching, schedules, agents' hooks and settings, and a check-up.

pub mod desktop;
pub mod doctor;
pub mod hook;
pub mod schedule;
pub mod setup;
pub mod watch;
