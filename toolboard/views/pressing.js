// Calls `act` with the data of a button that matches `selector`, once for a tap, a key, a click or a double click.
// It acts on the press, because a redraw may move or replace the button before a click is complete.
function onPress(selector, act, within = element) {
  for (const [kind, presses] of [["mousedown", 1], ["click", 0]]) {
    within.addEventListener(kind, (event) => {
      const button = event.target.closest(selector);
      if (button && event.button === 0 && event.detail === presses) act(button.dataset);
    });
  }
}
