"""Running in Python what cannot be compiled, while the code around it stays compiled.

A refused function is rewritten into a driver: the same Python function, which before each statement
offers to let compiled code take over for a run of statements. Where the offer is declined, the
statement runs as it was written, in the one frame that holds all the variables.

    memory     which calls were refused, and what the user has been told
    plan       which runs are compiled, decided on real values as the driver reaches them
    runs       compiling a run and calling it
    worth      whether a run would gain from it
    managers   whether a `with` may swallow an exception
    outline    a run as a function of its own
    driver     the rewritten function
    sites      what each statement binds, and what is needed after it
    liveness   which variables are still needed
    syntax     walking and making syntax trees
"""
