//! Values that are derived once, and kept beside what they derive from.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::fork::attempt;

type Entry = (Box<dyn Any + Send + Sync>, Arc<dyn Any + Send + Sync>);

/// At most one value for each type and key.
#[derive(Default)]
pub struct Cache(Mutex<Vec<Entry>>);

impl Cache {
    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value under `key`, which `make` gives the first time. It runs outside the lock.
    pub fn get<K, V>(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>>
    where
        K: PartialEq + Any + Send + Sync,
        V: Any + Send + Sync,
    {
        self.get_with(key, |_| make())
    }

    /// The same where `make` needs the key.
    pub fn get_with<K, V>(&self, key: K, make: impl FnOnce(&K) -> Result<V>) -> Result<Arc<V>>
    where
        K: PartialEq + Any + Send + Sync,
        V: Any + Send + Sync,
    {
        let matching = |(known, value): &Entry| {
            (known.downcast_ref() == Some(&key)).then(|| value.clone().downcast().ok())?
        };
        if let Some(found) = attempt(&self.0).and_then(|all| all.iter().find_map(matching)) {
            return Ok(found);
        }
        let made = Arc::new(make(&key)?);
        let Some(mut entries) = attempt(&self.0) else { return Ok(made) };
        if let Some(found) = entries.iter().find_map(matching) {
            return Ok(found);
        }
        entries.push((Box::new(key), made.clone()));
        Ok(made)
    }

    /// Drops all values.
    pub fn clear(&self) {
        self.entries().clear();
    }

    /// Drops the values of type `V`.
    pub fn forget<V: Any>(&self) {
        self.entries().retain(|(_, value)| !value.is::<V>());
    }
}
