def brief(outputs: dict) -> bool:
    return len(outputs["output"]) < 12


def tone(outputs: dict) -> str:
    return "sentence" if outputs["output"].endswith(".") else "fragment"
