from rich.cells import cell_len

from objecttwin.stats.printout import gap_table_text


def gap_rows(generator="g", endpoints=("anchor", "bounds_anchor"), **changes):
    figures = {
        ("mask_iou", "conditional"): (30, 0.302),
        ("mask_iou", "complete"): (74, 0.534),
        ("coverage", "conditional"): (30, 0.25),
        ("depth_l1_m", "conditional"): (29, 0.125),
    }
    intervals = {"ci_low": 0.221, "ci_high": 0.38, "t_low": -11.5, "t_high": 12.25}
    return [
        {"domain": "rooms", "generator": generator, "endpoint": endpoint, "measure": measure}
        | {"population": population, "n_instances": count, "n_scenes": 5, "note": None}
        | {"gap": gap - 0.1 * position, **intervals, **changes}
        for position, endpoint in enumerate(endpoints)
        for (measure, population), (count, gap) in figures.items()
    ]


def lines(rows, confidence=0.95):
    return [" ".join(line.split()) for line in gap_table_text(rows, confidence).splitlines()]


def test_each_figure_is_in_its_place():
    found = lines(gap_rows(endpoints=("anchor", "bounds_anchor", "as_given", "hybrid")), 0.9)
    assert found[0] == "MaskIoU gap conditional 90% bootstrap 90% jackknife t complete"
    assert found[2:7] == [
        "rooms/g: 30/74 visible, 5 scenes",
        "anchor 0.302 [0.221,0.380] [-11.500,12.250] 0.534",
        "bounds_anchor 0.202 [0.221,0.380] [-11.500,12.250] 0.434",
        "as_given 0.102 [0.221,0.380] [-11.500,12.250] 0.334",
        "",
    ]
    assert "rooms/g 0.250 [0.221,0.380] 0.1250 [0.2210,0.3800]" in found


def test_names_are_text_and_never_widen_the_table():
    text = gap_table_text(gap_rows("[red]:smile:\x1b") + gap_rows("長い" * 40), 0.95)
    assert text.count("rooms/[red]:smile:?") == 2
    assert max(map(cell_len, text.splitlines())) <= 80
    assert (text.count("[0.221,0.380]"), text.count("[0.2210,0.3800]")) == (6, 2)


def test_nulls_come_with_their_reason():
    found = lines(gap_rows(gap=None, ci_low=None, t_low=None, note="Nothing is visible."))
    assert "anchor n/a n/a n/a n/a" in found
    assert found[-1] == "rooms/g: Nothing is visible."


def test_no_rows():
    assert "no generator" in gap_table_text([], 0.95)
