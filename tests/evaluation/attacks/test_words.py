from robustnlp.evaluation.attacks._template import Template


def test_percent_signs_stay_text():
    template = Template(("%% so good %", "% bad"))
    assert template.fill(["%s", "%d", "%"]) == ("%% %s %d %", "% %")
    assert template.without(1) == ("%% so %", "% bad")
