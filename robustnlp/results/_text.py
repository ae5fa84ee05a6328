"""A result for a terminal."""

from robustnlp.results._certification import CertificationResult


def summary(result: CertificationResult) -> str:
    lines = [f"Surface: {result.surface}"]
    if result.clean_accuracy is not None:
        lines.append(f"Clean accuracy: {result.clean_accuracy:.1%}")
    lines.append(f"Certified accuracy: {result.certified_accuracy:.1%}")
    lines.append(", ".join(f"{count:,} {verdict}" for verdict, count in result.counts.items()))
    return "\n".join(lines)
