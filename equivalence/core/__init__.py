"""The records that every comparison uses: cases, answers, stages, gaps and the exit status."""
