// A double click on Start, or on any other of Gradio's buttons, counts once.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest?.("button:is(.lg, .md, .sm)")) event.stopImmediatePropagation();
}, true);

// What a click opens may be far below it. A click says what it wants to see, and the next drawing scrolls there.
(() => {
  let wanted = null;
  window.toolboardWants = (onPhone, otherwise) => {
    wanted = matchMedia("(max-width: 700px)").matches ? onPhone : otherwise;
  };
  window.toolboardReveal = (tries = 20) => wanted && setTimeout(() => {
    const target = wanted && document.querySelector(wanted);
    if (!target?.offsetHeight && tries) return toolboardReveal(tries - 1);
    target?.scrollIntoView();
    wanted = null;
  }, 100);
})();
