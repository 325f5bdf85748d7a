"""What every public module stands on: backends, errors, scopes and conversions."""
