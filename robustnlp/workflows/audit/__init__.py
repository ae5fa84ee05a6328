"""`audit`: five attackers and the defences against them, measured in turns until the time is up."""
