"""Private: learning a super-structure."""
