<!-- The tutorial's robot: a desk arm. It has no motors, floor, light or camera, so rlhp adds those. -->
<mujoco model="desk arm">
  <option timestep="0.005"/>
  <default>
    <geom type="capsule" size="0.025" density="600"/>
  </default>
  <worldbody>
    <geom name="stand" type="cylinder" size="0.09 0.03" pos="0 0 0.03" rgba="0.25 0.27 0.3 1"/>
    <geom name="post" fromto="0 0.07 0.03 0 0.07 0.45" rgba="0.25 0.27 0.3 1"/>
    <body name="upper_arm" pos="0 0 0.45">
      <joint name="shoulder" axis="0 -1 0" range="-40 90"/>
      <geom fromto="0 0 0 0.24 0 0" rgba="0.95 0.65 0.2 1"/>
      <body name="forearm" pos="0.24 0 0">
        <joint name="elbow" axis="0 -1 0" range="-20 120"/>
        <geom fromto="0 0 0 0.2 0 0" size="0.02" rgba="0.3 0.7 0.9 1"/>
        <body name="hand" pos="0.2 0 0">
          <joint name="wrist" axis="0 -1 0" range="-60 60"/>
          <geom type="ellipsoid" size="0.05 0.012 0.03" pos="0.05 0 0" rgba="0.95 0.35 0.35 1"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
