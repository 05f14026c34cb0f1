LAYOUTS = {
    "Resize": lambda dtype: ["mode=cubic scales=1,1,0.75,2" if "float" in dtype else "mode=linear"],
    # Interpolating integers is slow to compile, and Resize covers it in every dtype.
    "GridSample": lambda dtype: ["" if "float" in dtype or dtype in ("int32", "uint8") else "mode=nearest"],
}
