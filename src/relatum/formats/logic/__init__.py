"""Logic facts: Prolog, ACE and Alchemy."""
