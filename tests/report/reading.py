"""Reading a drawn chart through its Bokeh view. Places are in pixels from the chart's corner."""

import numpy as np

_TICKS = """({ view }, side) => {
  const axis = view.axis_views.find((axis) => axis.dimension === "xy".indexOf(side));
  const ticks = axis.tick_coords.major[axis.dimension];
  const labels = axis.compute_labels(ticks).items;
  return ticks.map((tick, place) => [labels[place].text, view.frame[`${side}_scale`].compute(tick)]);
}"""
_MARKS = """({ view }) => {
  const layer = view.views.get_one(view.model.renderers[0]);
  const source = layer.model.data_source;
  return Array.from({ length: source.get_length() ?? 0 }, (_, row) => {
    const [x, y] = layer.glyph.scenterxy(row);
    return { ...source.get_row(row), x, y };
  });
}"""


def drawn(page, name):
    card = page.locator(f'[data-views="{name}"]')
    card.scroll_into_view_if_needed()
    card.locator(".on-screen .bk-Plot").first.wait_for()
    return card


def charts(card):
    return card.locator(".on-screen .chart").all()


def read(chart, script, argument=None):
    chart.evaluate("({ view }) => view.repaint()")  # so as not to wait for the next frame
    return chart.evaluate(script, argument)


def ticks(chart, side):
    """Where each lies, by its label."""
    return dict(read(chart, _TICKS, side))


def evenly_spaced(chart, side, labels):
    at = ticks(chart, side)
    return np.ptp(np.diff([at[label] for label in labels])) < 0.3


def marks(chart):
    """Its points, bars or cells, the topmost last."""
    return read(chart, _MARKS)


def point_at(chart, x, y):
    chart.scroll_into_view_if_needed()
    corner = chart.bounding_box()
    chart.page.mouse.move(corner["x"] + x, corner["y"] + y)


def hover_text(chart, place):
    mark = marks(chart)[place]
    point_at(chart, mark["x"], mark["y"])
    return chart.page.locator(".hover-text:visible").text_content()


def drag(chart, start, end):
    """Between two places, each in shares of the width and height between the axes."""
    left, top, width, height = read(chart, "({ view }) => view.frame.bbox.args")
    point_at(chart, left + start[0] * width, top + start[1] * height)
    chart.page.mouse.down()
    for across, down in np.linspace(start, end, 3)[1:]:
        point_at(chart, left + across * width, top + down * height)
    chart.page.mouse.up()
