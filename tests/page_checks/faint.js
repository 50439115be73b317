// The texts, and the timeline's bars, whose contrast is below WCAG's 4.5 to 1.
() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
    }
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (one) => (one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : []);
  const isFaint = (layers, ink) => {
    const [a, b] = [luminance(layers), luminance([...layers, ink])];
    return Math.max(a, b) / Math.min(a, b) < 4.5;
  };
  const hasText = (one) => [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = [...document.querySelectorAll("body *:not(script, .analysis text)")]
    .filter((one) => hasText(one) && one.checkVisibility())
    .filter((one) => isFaint(behind(one), getComputedStyle(one)[one.closest("svg") ? "fill" : "color"]));
  const colour = themeColours(document.body.appendChild(document.createElement("i")));
  const bars = [...Object.keys(KINDS_OF_WORK), "critical", "hit", "miss"];
  return [...texts.map((one) => one.outerHTML.slice(0, 120)), ...bars.filter((bar) => isFaint([colour(bar)], colour("on-colour")))];
}
