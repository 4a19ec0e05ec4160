// Show the layers of the hour that the slider is at.
const slider = document.querySelector("#hour");

function show() {
  for (const layer of document.querySelectorAll("[data-hour]")) {
    layer.classList.toggle("off", layer.dataset.hour !== slider.value);
  }
  slider.setAttribute("aria-valuetext", document.querySelector(".told:not(.off) h2").textContent);
}

slider.addEventListener("input", show);
show();
