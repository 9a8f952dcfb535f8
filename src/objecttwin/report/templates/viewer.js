// The 3D view. three.js and the models are loaded when it is first asked for. Up is +z.
const SCAN_COLOUR = 0x8d9bb0, MESH_COLOUR = 0xf0961e;
const FIELD_DEG = 35, STEP_RAD = Math.PI / 12;
let viewer;

// Shows [object, asset] pairs. The camera stays where it is while the `subject` does.
async function showModels(stage, subject, pairs, endpoint, show, isCurrent, onPick) {
  const tell = (text) => stage.replaceChildren(element("p", { className: "findings", role: "status" }, text));
  if (!viewer) {
    const parts = document.importNode(byId("viewer").content, true), canvas = parts.querySelector("canvas");
    const context = canvas.getContext("webgl2", { antialias: true }) ?? canvas.getContext("webgl", { antialias: true });
    if (!context) return tell("The 3D view needs WebGL, which this browser lacks or has turned off. Turn on its graphics acceleration, or try another. The pictures and scores work without it.");
    tell("Loading the 3D view…");
    const three = await load("models/three.js");
    viewer ??= new Viewer(three, [...parts.children], canvas, context);
  }
  const modelOf = (one) => one?.model && load(`models/${one.model}.js`);
  const models = await Promise.all(pairs.map((pair) => Promise.all(pair.map(modelOf))));
  if (!isCurrent()) return;
  if (!stage.contains(viewer.canvas)) stage.replaceChildren(...viewer.parts);
  let nAbsent = 0;
  viewer.clear(onPick);
  for (const [n, [scan, asset]] of models.entries()) {
    const [object] = pairs[n], hasMesh = Boolean(asset && asset.placed[endpoint]);
    viewer.add(object, scan, "scan", show !== "mesh" ? "scan" : hasMesh ? "hidden" : "wire");
    if (hasMesh && show !== "scan") viewer.add(object, asset, endpoint, show === "both" ? "glass" : "solid");
    nAbsent += !hasMesh;
  }
  const cell = viewer.frame(subject, models[0][0].azimuth, pairs.length > 1);
  byId("viewer-key").textContent = [
    { both: "The scan is solid grey, and the mesh is see-through orange.", scan: "The scan holds only what the camera saw." }[show],
    nAbsent && show !== "scan" && `${counted(nAbsent, "object")} with no mesh at ${endpoint} ${nAbsent > 1 ? "show" : "shows"} the scan${show === "mesh" ? ", as wire" : " alone"}.`,
    `A square of the grid is ${cell < 1 ? `${Math.round(cell * 1000) / 10} cm` : `${cell} m`}.`,
  ].filter(Boolean).join(" ");
}

class Viewer {
  constructor(three, parts, canvas, context) {
    Object.assign(this, { three, parts, canvas, pointers: new Map() });
    this.renderer = new three.WebGLRenderer({ canvas, context, alpha: true });
    this.camera = new three.PerspectiveCamera(FIELD_DEG);
    this.camera.up.set(0, 0, 1);
    const lamp = new three.DirectionalLight(0xffffff, 0.55), sky = new three.HemisphereLight(0xffffff, 0x707070, 0.65);
    lamp.position.set(-0.5, 0.7, 1);
    sky.position.set(0, 0, 1);
    this.camera.add(lamp, lamp.target);
    this.meshes = new three.Group();
    this.scene = new three.Scene().add(this.camera, sky, this.meshes);
    new ResizeObserver(() => this.draw()).observe(canvas);
    this.listen();
  }

  clear(onPick) {
    for (const one of this.meshes.children) [one.geometry, one.material].forEach((part) => part.dispose());
    this.meshes.clear();
    this.scans = new this.three.Box3();
    this.everything = new this.three.Box3();
    this.onPick = onPick;
  }

  add(object, model, endpoint, look) {
    const { three } = this, { shape, matrix } = model.placed[endpoint], geometry = new three.BufferGeometry();
    const Indices = model.indexBytes === 2 ? Uint16Array : Uint32Array;
    geometry.setIndex(new three.BufferAttribute(new Indices(bytesOf(model.faces).buffer), 1));
    geometry.setAttribute("position", new three.Float32BufferAttribute(new Uint16Array(bytesOf(model.shapes[shape]).buffer), 3));
    const isPainted = look === "solid" && model.colours;
    if (isPainted) geometry.setAttribute("color", new three.BufferAttribute(bytesOf(model.colours), 3, true));
    const material = look === "wire" ? new three.MeshBasicMaterial({ color: SCAN_COLOUR, wireframe: true, transparent: true, opacity: 0.45 })
      : new three.MeshPhongMaterial({
        flatShading: true, side: three.DoubleSide, specular: 0,
        ...(isPainted ? { vertexColors: true } : { color: endpoint === "scan" ? SCAN_COLOUR : MESH_COLOUR }),
        // In front of a scan that it coincides with, or the two would flicker.
        ...(look === "glass" && { transparent: true, opacity: 0.42, depthWrite: false, polygonOffset: true, polygonOffsetFactor: -1, polygonOffsetUnits: -4 }),
      });
    const mesh = Object.assign(new three.Mesh(geometry, material), { matrixAutoUpdate: false, visible: look !== "hidden", userData: object });
    mesh.matrix.set(...matrix);
    this.meshes.add(mesh);
    mesh.updateMatrixWorld(true);
    for (const box of endpoint === "scan" ? [this.scans, this.everything] : [this.everything]) box.expandByObject(mesh, true);
  }

  // Lays the grid under the scans, and gives the side of its squares in metres.
  frame(subject, azimuth, isScene) {
    const { three } = this, { center, radius } = this.scans.getBoundingSphere(new three.Sphere());
    const cell = [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10].find((side) => radius / side <= 14) ?? 100;
    const count = 2 * Math.ceil((isScene ? 0.9 : 1.2) * radius / cell);
    const grid = new three.GridHelper(count * cell, count, SCAN_COLOUR, SCAN_COLOUR).rotateX(Math.PI / 2);
    Object.assign(grid.material, { transparent: true, opacity: 0.3 });
    grid.position.copy(center).setZ(this.scans.min.z);
    this.meshes.add(grid);
    // The meshes count too, but one that is far astray must not shrink the scan to a speck.
    const near = this.scans.clone().expandByScalar(radius);
    const whole = this.everything.intersect(near).getBoundingSphere(new three.Sphere());
    this.home = { target: whole.center, radius: whole.radius, azimuth, elevation: isScene ? 0.85 : 0.35, zoom: isScene ? 0.9 : 1.05 };
    if (subject !== this.subject) this.press("0");
    this.subject = subject;
    this.draw();
    return cell;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas, { camera, view } = this;
    if (!width || !view) return;
    camera.aspect = width / height;
    this.distance = view.zoom * view.radius / Math.sin(FIELD_DEG * Math.PI / 360) / Math.min(camera.aspect, 1);
    const across = Math.cos(view.elevation);
    camera.position.set(across * Math.cos(view.azimuth), across * Math.sin(view.azimuth), Math.sin(view.elevation)).multiplyScalar(this.distance).add(view.target);
    Object.assign(camera, { near: this.distance / 50, far: this.distance + 20 * view.radius });
    camera.lookAt(view.target);
    camera.updateProjectionMatrix();
    this.renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    this.renderer.render(this.scene, camera);
  }

  // As if the scene were dragged right and down by so many radians.
  drag(right, down, slides) {
    const { view } = this;
    if (slides) {
      view.target.add(new this.three.Vector3(-right, down, 0).applyQuaternion(this.camera.quaternion).multiplyScalar(this.distance / 6));
    } else {
      view.azimuth -= right;
      view.elevation = Math.min(Math.max(view.elevation + down, -1.5), 1.5);
    }
    this.draw();
  }

  zoom(factor) {
    this.view.zoom = Math.min(Math.max(this.view.zoom / factor, 0.05), 10);
    this.draw();
  }

  press(key, slides) {
    const [right, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key] ?? [];
    if (key === "0") this.view = { ...this.home, target: this.home.target.clone() };
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8, 0: 1 }[key];
    if (factor) this.zoom(factor);
    else if (right !== undefined) this.drag(right * STEP_RAD, down * STEP_RAD, slides);
    return Boolean(factor) || right !== undefined;
  }

  pick({ offsetX, offsetY }) {
    const ray = new this.three.Raycaster(), { clientWidth, clientHeight } = this.canvas;
    ray.setFromCamera({ x: 2 * offsetX / clientWidth - 1, y: 1 - 2 * offsetY / clientHeight }, this.camera);
    const [hit] = ray.intersectObjects(this.meshes.children.filter((one) => one.isMesh && one.visible));
    if (hit) this.onPick?.(hit.object.userData);
  }

  listen() {
    const { canvas, pointers } = this;
    let travel = 0;
    for (const button of this.parts[0].querySelectorAll("button")) button.onclick = () => this.press(button.dataset.key);
    canvas.onkeydown = (event) => {
      if (!(event.ctrlKey || event.metaKey || event.altKey) && this.press(event.key, event.shiftKey)) event.preventDefault();
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      if (pointers.size === 1) travel = 0;
    };
    canvas.onpointermove = (event) => {
      const before = pointers.get(event.pointerId), other = [...pointers.values()].find((one) => one !== before);
      if (!before) return;
      pointers.set(event.pointerId, event);
      const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
      travel += apart(event, before);
      if (other) this.zoom(apart(event, other) / apart(before, other));
      const perPixel = (other ? 2 : 4) / canvas.clientHeight;
      this.drag((event.clientX - before.clientX) * perPixel, (event.clientY - before.clientY) * perPixel, other || event.shiftKey);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    canvas.onclick = (event) => travel < 5 && this.pick(event);
    // Until the view is clicked, the wheel still scrolls the page.
    canvas.addEventListener("wheel", (event) => {
      if (document.activeElement !== canvas && !event.ctrlKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 100, 0.2)));
    }, { passive: false });
  }
}
