"""Results of certification and of attacks: their examples, statistics, files and views."""
