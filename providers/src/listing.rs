//! A map in path order that is one array, since a run builds three of them with a row for each file.

use std::ops::Deref;

use crate::RelPath;

/// Values by path. It reads like a slice of pairs in the byte order of the paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing<T, Path = RelPath>(Vec<(Path, T)>);

impl<T, Path: Deref<Target = str>> Listing<T, Path> {
    /// Quickest for rows that are in order. Where a path comes again, `clash` is given its first value.
    pub fn new(mut rows: Vec<(Path, T)>, clash: impl Fn(&mut T)) -> Self {
        if !rows.is_sorted_by(|a, b| *a.0 < *b.0) {
            rows.sort_by(|a, b| (*a.0).cmp(&b.0));
            rows.dedup_by(|later, first| (*later.0 == *first.0).then(|| clash(&mut first.1)).is_some());
        }
        Listing(rows)
    }

    fn place(&self, path: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|row| (*row.0).cmp(path))
    }

    pub fn row(&self, path: &str) -> Option<&(Path, T)> {
        self.place(path).ok().map(|place| &self.0[place])
    }

    pub fn get(&self, path: &str) -> Option<&T> {
        self.row(path).map(|row| &row.1)
    }

    pub fn has(&self, path: &str) -> bool {
        self.place(path).is_ok()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|row| &row.0)
    }

    /// The rows that lie below `folder`.
    pub fn below(&self, folder: &str) -> &[(Path, T)] {
        let prefix = format!("{folder}/");
        let rest = &self.0[self.place(&prefix).unwrap_or_else(|place| place)..];
        if rest.first().is_some_and(|row| row.0.starts_with(&prefix)) {
            &rest[..rest.partition_point(|row| row.0.starts_with(&prefix))]
        } else {
            &[]
        }
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = (&Path, &mut T)> {
        self.0.iter_mut().map(|row| (&row.0, &mut row.1))
    }

    /// Sets each path's value, or removes its row. No path may be named twice.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = (Path, Option<T>)>) {
        let (mut new, mut gone) = (Vec::new(), Vec::new());
        for (path, value) in edits {
            match (self.place(&path), value) {
                (Ok(place), Some(value)) => self.0[place].1 = value,
                (Ok(place), None) => gone.push(place),
                (Err(_), value) => new.extend(value.map(|value| (path, value))),
            }
        }
        if !gone.is_empty() || !new.is_empty() {
            gone.sort_unstable();
            let mut places = 0..;
            self.0.retain(|_| places.next().is_some_and(|place| gone.binary_search(&place).is_err()));
            self.0.append(&mut new);
            *self = Listing::new(std::mem::take(&mut self.0), |_| {});
        }
    }
}

impl<T, Path> Default for Listing<T, Path> {
    fn default() -> Self {
        Listing(Vec::new())
    }
}

impl<T, Path> Deref for Listing<T, Path> {
    type Target = [(Path, T)];

    fn deref(&self) -> &[(Path, T)] {
        &self.0
    }
}

impl<T, Path: Deref<Target = str>> FromIterator<(Path, T)> for Listing<T, Path> {
    fn from_iter<Rows: IntoIterator<Item = (Path, T)>>(rows: Rows) -> Self {
        Listing::new(rows.into_iter().collect(), |_| {})
    }
}

impl<T, Path> IntoIterator for Listing<T, Path> {
    type Item = (Path, T);
    type IntoIter = std::vec::IntoIter<(Path, T)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_answers_as_a_sorted_map_does() {
        let paths = ["a", "a.md", "a/b", "a/b/c", "a0", "a/z", "b", "b/a"];
        let (mut rng, mut listing, mut map) = (fastrand::Rng::with_seed(1), Listing::default(), BTreeMap::new());
        for round in 0..200 {
            let edits: Vec<_> =
                rng.choose_multiple(paths, 3).into_iter().map(|path| (path, rng.bool().then_some(round))).collect();
            for &(path, value) in &edits {
                map.remove(path);
                map.extend(value.map(|value| (path, value)));
            }
            listing.edit(edits);
            assert_eq!(listing.to_vec(), Vec::from_iter(map.clone()));
            for path in paths {
                let below = map.clone().into_iter().filter(|row| row.0.starts_with(&format!("{path}/")));
                assert_eq!((listing.get(path), listing.below(path)), (map.get(path), &Vec::from_iter(below)[..]));
            }
        }
    }
}
