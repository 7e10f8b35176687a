
// What the reader has chosen stands in the address, so that the view can be reloaded and shared.

const recalled = (name) => new URLSearchParams(location.search).get(name);

// A choice of null is taken out of the address.
function remember(choices) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(choices)) {
    if (value == null) address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  try {
    history.replaceState(null, "", address);
  } catch {
    // A viewer that shows the page in a sandbox may forbid it. The view itself still works.
  }
}
