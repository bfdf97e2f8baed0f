import { review } from "./compose.js";
import "./generate.js";
import { $, rove } from "./shared.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
rove(tabs, "aria-selected", (index) => {
  tabs.forEach((tab, at) => ($(tab.getAttribute("aria-controls")).hidden = at !== index));
});

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  $("unlock").hidden = true;
  review();
};
