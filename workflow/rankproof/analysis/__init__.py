"""From records to tables and a verdict; comparison; other tools' logs."""
