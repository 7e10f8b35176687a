def strategy(study, runs):
    return lambda journal: [study.launch] if len(journal) < study.times else []
