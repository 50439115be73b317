// The elements whose text is clipped, or sticks out of the window.
() => [...document.querySelectorAll("body *:not(svg *, select, option, .skip, .waterfall *)")]
  .filter((one) => one.checkVisibility() && one.textContent.trim() && one.tagName !== "svg")
  .filter((one) => {
    const clips = getComputedStyle(one).overflowX === "hidden" && !one.matches(".canvas");
    const sticksOut = one.getBoundingClientRect().right > innerWidth + 1 && !one.closest(".table");
    return sticksOut || (clips && one.scrollWidth > one.clientWidth + 1);
  })
  .map((one) => one.outerHTML.slice(0, 120))
