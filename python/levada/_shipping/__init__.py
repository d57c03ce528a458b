"""What a function needs in a process that has received it by value."""
