"use strict";
// Three planes through one voxel. Axes are the patient's: 0, 1, 2 for x, y, z in LPS.
(async () => {
  const data = JSON.parse(document.getElementById("volumes").textContent);
  const { size, spacing, origin } = data;
  const root = document.getElementById("viewer");
  const fade = root.querySelector("#fade"), outlined = root.querySelector("#outlined");
  const MASK = 128, BONE = [255, 157, 30], LUNG = [60, 180, 255];
  const strides = [1, size[0], size[0] * size[1]];
  const within = (axis, index) => Math.max(0, Math.min(size[axis] - 1, Math.round(index)));
  const indexOf = (point) => point.map((mm, axis) => within(axis, (mm - origin[axis]) / spacing[axis]));
  let at = indexOf(data.at);

  const [mr, ct] = await Promise.all(data.volumes.map(async (text) => {
    const characters = atob(text), bytes = new Uint8Array(characters.length);
    for (let n = 0; n < bytes.length; n++) bytes[n] = characters.charCodeAt(n);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }));

  const grey = (value, low, high) => 255 * Math.max(0, Math.min(1, (value - low) / (high - low)));
  const ctGrey = data.hu?.map((hu) => grey(hu, -500, 1000));
  const muGrey = data.mu.map((mu) => grey(mu, 0, 0.16));

  const views = [...root.querySelectorAll("figure")].map((figure) => {
    const [normal, across, upright] = figure.dataset.axes.split(" ").map(Number);
    const view = { normal, across, upright, canvas: figure.querySelector("canvas"), slider: figure.querySelector("input") };
    view.label = figure.querySelector("output");
    view.slider.max = size[normal] - 1;
    // The head is at the top, and so is the front of an axial slice.
    view.row = (index) => (upright === 2 ? size[2] - 1 - index : index);
    return view;
  });

  function layOut() {
    const mm = (axis) => size[axis] * spacing[axis];
    const widths = views.reduce((sum, view) => sum + mm(view.across), 0);
    const scale = Math.min((root.clientWidth - 40) / widths, (0.75 * innerHeight) / Math.max(mm(1), mm(2)));
    for (const { canvas, across, upright } of views) {
      [canvas.width, canvas.height] = [across, upright].map((axis) => Math.max(1, Math.round(mm(axis) * scale)));
    }
    show();
  }

  function draw({ canvas, normal, across, upright, row }) {
    const width = size[across], height = size[upright], position = Number(fade.value);
    const [ofMr, ofCt, ofMu] = [0, 1, 2].map((stop) => Math.max(0, 1 - Math.abs(position - stop)));
    const voxel = (u, v) => at[normal] * strides[normal] + u * strides[across] + row(v) * strides[upright];
    const pixels = new ImageData(width, height);
    for (let v = 0, p = 0; v < height; v++) {
      for (let u = 0; u < width; u++, p += 4) {
        const n = voxel(u, v), level = ct[n] % MASK;
        const value = ofMr * grey(mr[n] % MASK, 0, data.mrLevels) + (ctGrey ? ofCt * ctGrey[level] + ofMu * muGrey[level] : 0);
        pixels.data.fill(value, p, p + 3);
        pixels.data[p + 3] = 255;
      }
    }
    const slice = new OffscreenCanvas(width, height), context = canvas.getContext("2d");
    slice.getContext("2d").putImageData(pixels, 0, 0);
    context.drawImage(slice, 0, 0, canvas.width, canvas.height);

    const x = canvas.width / width, y = canvas.height / height;
    const line = (u, v, right, down) => { context.moveTo(u * x, v * y); context.lineTo((u + right) * x, (v + down) * y); };
    const stroke = (colour) => { context.strokeStyle = colour; context.stroke(); context.beginPath(); };
    context.beginPath();
    for (const [volume, colour] of outlined.checked ? [[mr, LUNG], [ct, BONE]] : []) {
      const inside = (u, v) => volume[voxel(u, v)] >= MASK;
      for (let v = 0; v < height; v++) {
        for (let u = 0; u < width; u++) {
          if (u && inside(u, v) !== inside(u - 1, v)) line(u, v, 0, 1);
          if (v && inside(u, v) !== inside(u, v - 1)) line(u, v, 1, 0);
        }
      }
      stroke(`rgb(${colour})`);
    }
    line(at[across] + 0.5, 0, 0, height);
    line(0, row(at[upright]) + 0.5, width, 0);
    stroke("rgba(70, 220, 140, 0.35)");
  }

  function show() {
    for (const view of views) {
      view.slider.value = at[view.normal];
      view.label.value = `${at[view.normal] + 1} / ${size[view.normal]}`;
      draw(view);
    }
    const n = at.reduce((sum, index, axis) => sum + index * strides[axis], 0), level = ct[n] % MASK;
    const place = at.map((index, axis) => Math.round(origin[axis] + index * spacing[axis])).join(", ");
    const values = data.hu ? ` · about ${data.hu[level]} HU, μ ${data.mu[level].toFixed(3)} cm⁻¹` : "";
    const tissue = ct[n] >= MASK ? " · bone" : mr[n] >= MASK ? " · lung" : "";
    root.querySelector("#readout").value = `(${place}) mm, LPS${values}${tissue}`;
  }

  for (const view of views) {
    const { canvas, slider, normal, across, upright } = view;
    const move = (axis, index) => { at[axis] = within(axis, index); };
    slider.oninput = () => { move(normal, Number(slider.value)); show(); };
    canvas.onwheel = (event) => { event.preventDefault(); move(normal, at[normal] - Math.sign(event.deltaY)); show(); };
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      move(across, (event.offsetX / canvas.clientWidth) * size[across] - 0.5);
      move(upright, view.row((event.offsetY / canvas.clientHeight) * size[upright] - 0.5));
      show();
    };
  }
  for (const button of document.querySelectorAll("button[data-at]")) {
    button.hidden = false;
    button.onclick = () => { at = indexOf(JSON.parse(button.dataset.at)); show(); root.scrollIntoView(); };
  }
  fade.oninput = outlined.onchange = show;
  root.hidden = false;
  document.getElementById("no-viewer").hidden = true;
  addEventListener("resize", layOut);
  layOut();
})();
