// Calls start and then move with the pointer's place across the chart, from 0 to 1.
// A finger may only be scrolling past, so it counts once it slides sideways, or taps.
function onDrag(chart, start, move) {
  const SLIP = 8;  // pixels
  let down = null, dragging = false;
  function place(event) {
    const box = chart.getBoundingClientRect();
    return (event.clientX - box.left) / box.width;
  }
  function follow(event) {
    if (!dragging) start(place(down));
    dragging = true;
    move(place(event));
  }
  const slid = (event) => [event.clientX - down.clientX, event.clientY - down.clientY].map(Math.abs);
  chart.onpointerdown = (event) => {
    chart.setPointerCapture(event.pointerId);
    [down, dragging] = [event, false];
    if (event.pointerType === "mouse") follow(event);
  };
  chart.onpointermove = (event) => {
    if (!down) return;
    const [across, up] = slid(event);
    if (dragging || across > Math.max(SLIP, up)) follow(event);
  };
  chart.onpointerup = (event) => {
    if (down && Math.max(...slid(event)) <= SLIP) follow(event);
    down = null;
  };
  chart.onpointercancel = () => { down = null; };
}
