from rankproof.report.section import Line, Section


def section(results):
    if results.starts.empty:
        return Section()
    good = int((results.starts["failure"] == "").sum())
    return Section(
        "starts", "Starts", template="starts/section.html.j2", content={"good": good}, lines=[Line(f"{good} started")]
    )
