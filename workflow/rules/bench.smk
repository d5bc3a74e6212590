# The timings beside the peers.


rule bench:
    """Runs workflow/bench/*.py, one at a time and always afresh, into results/bench.csv."""
    log:
        "results/bench.log",
    localrule: True
    threads: 1024  # every core there is, so that no other job runs meanwhile
    params:
        table="results/bench.csv",  # no output, or a second call would find nothing to do
    script:
        "../scripts/bench.py"
